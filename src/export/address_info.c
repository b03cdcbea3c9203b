#include "export/address_info.h"

#include <inttypes.h>

/* The format has no quoting, and a spreadsheet would run a field that starts like a formula. */
static void write_label(const char *label, FILE *stream)
{
    for (const char *at = label; *at; at++) {
        bool is_unsafe =
            (uint8_t)*at < ' ' || strchr(at == label ? ",=\"\x7f+-@" : ",=\"\x7f", *at);

        fputc(is_unsafe ? '_' : *at, stream);
    }
}

void write_address_info(const struct counts *addresses, const struct profile_info *info,
                        struct address_format format, FILE *stream)
{
    vector_for_each (row, &addresses->rows) {
        fprintf(stream, "%" PRIx64 ",", format.base + row->frame.address);
        for (size_t event = 0; event < info->event_count; event++) {
            if (!row->counts[event])
                continue;
            write_label(info->events[event].name, stream);
            fprintf(stream, "=%" PRIu64 ",", row->counts[event]);
        }
        for (size_t i = 0; format.with_callers && i < row->callers.count; i++)
            fprintf(stream, "caller %016" PRIx64 ",", format.base + row->callers.items[i]);
        fputc('\n', stream);
    }
}

static void add_place(json_t *document, const struct count_row *row, const struct catalog *catalog,
                      const struct address_format *format)
{
    const char *path = catalog_string(catalog, catalog_object(catalog, row->frame.object).path);

    json_set(document, "object", json_text(path));
    json_set(document, "address", json_address(format->base + row->frame.address));
    if (!format->with_callers)
        return;

    json_t *callers = json_array();
    vector_for_each (caller, &row->callers)
        json_array_append_new(callers, json_address(format->base + *caller));
    json_set(document, "callers", callers);
}

json_t *counts_document(const struct counts *counts, const struct query *query,
                        const struct address_format *format)
{
    const struct profile_info *info = query_info(query);
    json_t *rows = json_array();

    vector_for_each (row, &counts->rows) {
        json_t *document = json_object(), *samples = json_object();

        for (size_t event = 0; event < info->event_count; event++) {
            json_t *label = json_text(info->events[event].name);

            json_object_set_new(samples, json_string_value(label),
                                json_unsigned(row->counts[event]));
            json_decref(label);
        }
        json_set(document, "name", json_text(row->name));
        if (format)
            add_place(document, row, query_catalog(query), format);
        json_set(document, "samples", samples);
        json_array_append_new(rows, document);
    }
    return rows;
}
