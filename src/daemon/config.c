#include "daemon/config.h"

#include <ctype.h>

#include "base/affix.h"
#include "base/file.h"
#include "daemon/cpu_model.h"

#define MAX_CONFIG_BYTES MIB
#define MAX_CPUINFO_BYTES (64 * MIB)
#define LINE_HINT "a line is EVENT[,sample_rate=N][,sample_ratio=N][,label=NAME][,precise]"

static struct error *check_encoding(struct bytes text, const char *path)
{
    bool is_utf16 =
        text.size >= 2 && (!memcmp(text.data, "\xff\xfe", 2) || !memcmp(text.data, "\xfe\xff", 2));

    if (text.size > MAX_CONFIG_BYTES)
        return error_with_hint(error_new("%s: too large for a configuration file", path),
                               LINE_HINT);
    if (is_utf16 || (text.size && memchr(text.data, 0, text.size)))
        return error_with_hint(
            error_new("%s: it is %s", path, is_utf16 ? "UTF-16" : "UTF-16, or not text"),
            "save it as UTF-8");
    return NULL;
}

/* Blanks what editors and web pages leave behind, and no one can see. */
static void blank_invisibles(char *text)
{
    static const char *const invisibles[] = {"\ufeff", "\u00a0", "\u200b", "\x1a"};

    for (char *at = text; *at; at++)
        for (size_t i = 0; i < ARRAY_SIZE(invisibles); i++)
            if (starts_with(at, invisibles[i]))
                memset(at, ' ', strlen(invisibles[i]));
}

/* Cuts off the next line, which ends in LF, CRLF or CR. */
static char *take_line(char **rest)
{
    char *line = *rest, *end = line + strcspn(line, "\r\n");

    *rest = end + (starts_with(end, "\r\n") ? 2 : *end != '\0');
    *end = '\0';
    return line;
}

/* Drops the comment, and the spaces around what is left. */
static char *content_of(char *line)
{
    size_t length = strcspn(line, "#");

    while (length && isspace((unsigned char)line[length - 1]))
        length--;
    line[length] = '\0';
    while (isspace((unsigned char)*line))
        line++;
    return line;
}

static const char *shown_name(const struct event_spec *spec)
{
    return spec->label ?: spec->name;
}

static struct error *add_event(struct config *config, const char *text, unsigned line)
{
    if (config->event_count == MAX_EVENTS)
        return error_with_hint(error_new("more than %d events", MAX_EVENTS),
                               "remove some, or put '#' before them");

    SCOPED(event_spec_free) struct event_spec spec = {0};
    TRY(event_spec_parse(text, &spec));
    /* After a colon may come a path or a C++ name, in which anything goes. */
    if (strcspn(spec.name, " \t;=") < strcspn(spec.name, ":"))
        return error_with_hint(error_new("'%s' is not the name of an event", spec.name), LINE_HINT);
    for (size_t i = 0; i < config->event_count; i++)
        if (strcasecmp(shown_name(&spec), shown_name(&config->events[i])) == 0)
            return error_with_hint(
                error_new("'%s' is on line %u already", shown_name(&spec), config->lines[i]),
                "remove one, or give it another label=NAME");

    config->lines[config->event_count] = line;
    config->events[config->event_count++] = spec;
    spec = (struct event_spec){0};
    return NULL;
}

struct error *config_parse(struct bytes text, const char *path, struct config *out)
{
    *out = (struct config){.path = xstrdup(path)};
    TRY(check_encoding(text, path));

    AUTO_FREE char *copy = xstrndup(text.size ? (const char *)text.data : "", text.size);
    blank_invisibles(copy);

    char *rest = copy;
    for (unsigned line = 1; *rest; line++) {
        const char *content = content_of(take_line(&rest));
        struct error *error = *content ? add_event(out, content, line) : NULL;

        if (error)
            return error_wrap(error->hint ? error : error_with_hint(error, LINE_HINT),
                              "%s: line %u", path, line);
    }
    if (!out->event_count)
        return error_with_hint(error_new("%s: it names no event", path),
                               "write one a line, such as 'cpu'");
    return NULL;
}

struct error *config_load(const char *path, struct config *out)
{
    SCOPED(buffer_free) struct buffer text = {0};

    *out = (struct config){0};
    struct error *error = file_read(path, MAX_CONFIG_BYTES, &text);
    if (error)
        return error_with_hint(error, "a configuration is a text file with one event a line");
    return config_parse(buffer_bytes(&text), path, out);
}

char *config_find_default(void)
{
    /* Installed, then in a build tree. */
    static const char *const folders[] = {"../share/perch/conf", "../conf"};
    SCOPED(buffer_free) struct buffer cpuinfo = {0};
    AUTO_FREE char *executable = realpath("/proc/self/exe", NULL);

    if (!executable)
        return NULL;
    error_free(file_read("/proc/cpuinfo", MAX_CPUINFO_BYTES, &cpuinfo));

    const char *name = cpu_model_config(buffer_text(&cpuinfo));
    int folder_length = path_base_name(executable) - executable;
    for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
        AUTO_FREE char *path = xasprintf("%.*s%s/%s", folder_length, executable, folders[i], name);
        char *found = realpath(path, NULL);

        if (found)
            return found;
    }
    return NULL;
}

void config_free(struct config *config)
{
    for (size_t i = 0; i < config->event_count; i++)
        event_spec_free(&config->events[i]);
    free(config->path);
    *config = (struct config){0};
}
