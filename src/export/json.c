#include "export/json.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "query/utf8.h"

json_t *json_text(const char *text)
{
    json_t *string = text ? json_string(text) : json_null();
    if (string || !text)
        return string;

    SCOPED(buffer_free) struct buffer valid = {0};
    while (*text) {
        const char *start = text;

        if (utf8_next(&text) == UTF8_INVALID)
            buffer_append_text(&valid, UTF8_REPLACEMENT);
        else
            buffer_append(&valid, start, text - start);
    }
    return json_string(buffer_text(&valid));
}

json_t *json_unsigned(uint64_t number)
{
    return number <= INT64_MAX ? json_integer((json_int_t)number) : json_real((double)number);
}

json_t *json_address(uint64_t address)
{
    return json_sprintf("0x%" PRIx64, address);
}

json_t *json_add_array(json_t *object, const char *key)
{
    json_t *array = json_array();

    json_set(object, key, array);
    return array;
}

json_t *json_add_object(json_t *array)
{
    json_t *object = json_object();

    json_array_append_new(array, object);
    return object;
}

void json_print(json_t *document, FILE *stream)
{
    if (json_dumpf(document, stream, JSON_OUTPUT_FLAGS | JSON_INDENT(2)) == 0)
        fputc('\n', stream);
    json_decref(document);
}
