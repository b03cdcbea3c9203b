#include "export/diff_document.h"

#include <math.h>

static json_t *json_weight(double weight)
{
    return weight < 0x1p63 ? json_integer(llround(weight)) : json_real(weight);
}

static json_t *assumed_weight(const struct diff_side *side)
{
    return side->assumed_step ? json_unsigned(side->assumed_step) : json_null();
}

static json_t *row_document(const struct diff_row *row)
{
    return json_pack("{so so so sb so so so}", "name", json_text(row->name), "before",
                     json_weight(row->self[BEFORE].weight), "after",
                     json_weight(row->self[AFTER].weight), "significant", row->significant, "noise",
                     json_weight(row->noise), "before_samples",
                     json_unsigned(row->self[BEFORE].samples), "after_samples",
                     json_unsigned(row->self[AFTER].samples));
}

json_t *diff_document(const struct diff *diff, const struct diff_verdict *verdict, size_t max_rows)
{
    const struct event_info *event = &diff->sides[AFTER].info.events[0];
    json_t *document = json_object(), *rows = json_array(), *rebuilt = json_array();

    for (size_t i = 0; i < MIN(diff->rows.count, max_rows); i++)
        json_array_append_new(rows, row_document(&diff->rows.items[i]));
    vector_for_each (file, &diff->rebuilt)
        json_array_append_new(rebuilt, json_text(*file));

    json_set(document, "failed", json_boolean(verdict && verdict->outcome == LIMIT_PASSED));
    json_set(document, "undecided", json_boolean(verdict && verdict->outcome == LIMIT_UNDECIDED));
    json_set(document, "event", json_text(event->name));
    json_set(document, "unit", json_text(event->unit));
    json_set(document, "before", json_weight(diff->total[BEFORE].weight));
    json_set(document, "after", json_weight(diff->total[AFTER].weight));
    json_set(document, "scale", json_real(diff->scale));
    json_set(document, "drift", json_real(diff->drift));
    json_set(document, "assumed_sample_weight",
             json_pack("{so so}", "before", assumed_weight(&diff->sides[BEFORE]), "after",
                       assumed_weight(&diff->sides[AFTER])));
    json_set(document, "rebuilt", rebuilt);
    json_set(document, "rows", rows);
    return document;
}
