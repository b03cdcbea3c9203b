#include "capture/event_spec.h"

#include <ctype.h>
#include <string.h>

#include "base/parse.h"

#define MAX_SAMPLE_RATE ((uint64_t)1 << 48)
#define MAX_SAMPLE_RATIO 1000000

static char *trim(char *text)
{
    size_t length = strlen(text);

    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

static struct error *parse_count(const char *key, const char *value, uint64_t max, uint64_t *out)
{
    struct error *error = parse_number(value, 1, max, out);

    return error ? error_wrap(error, "%s", key) : NULL;
}

static struct error *apply_option(struct event_spec *spec, char *option)
{
    const char *key = trim(strsep(&option, "="));
    const char *value = option ? trim(option) : NULL;

    if (value && strcasecmp(key, "sample_rate") == 0)
        return parse_count(key, value, MAX_SAMPLE_RATE, &spec->sample_rate);
    if (value && strcasecmp(key, "sample_ratio") == 0)
        return parse_count(key, value, MAX_SAMPLE_RATIO, &spec->sample_ratio);
    if (value && *value && strcasecmp(key, "label") == 0) {
        free(spec->label);
        spec->label = xstrdup(value);
        return NULL;
    }
    if (!value && strcasecmp(key, "precise") == 0) {
        spec->precise = true;
        return NULL;
    }
    /* Every sample has its whole stack, so these ask for nothing new. */
    if (!value && (!*key || !strcasecmp(key, "callchain") || !strcasecmp(key, "usercallchain")))
        return NULL;

    return error_with_hint(
        error_new("'%s%s%s' is not an option of an event", key, value ? "=" : "", value ?: ""),
        "the options are sample_rate=N, sample_ratio=N, label=NAME and precise");
}

/* Cuts the name off `*text`, as strsep() would. That of a C++ template can hold commas. */
static char *split_name(char **text)
{
    char *name = *text;
    int depth = 0;

    for (char *next = name; *next && (depth || *next != ','); next++) {
        depth += *next == '<';
        if (*next == '>' && depth && --depth == 0)
            *text = next;
    }
    strsep(text, ",");
    return name;
}

struct error *event_spec_parse(const char *text, struct event_spec *out)
{
    AUTO_FREE char *copy = xstrdup(text);
    char *rest = copy;

    *out = (struct event_spec){xstrdup(trim(split_name(&rest))), .sample_ratio = 1};
    if (!*out->name)
        return error_with_hint(error_new("the event '%s' has no name", text),
                               "'perch events' lists them");
    while (rest)
        TRY(apply_option(out, strsep(&rest, ",")));
    return NULL;
}

void event_spec_free(struct event_spec *spec)
{
    free(spec->name);
    free(spec->label);
    *spec = (struct event_spec){0};
}
