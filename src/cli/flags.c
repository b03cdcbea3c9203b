#include "cli/flags.h"

#include <getopt.h>

#include "base/buffer.h"
#include "base/vector.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "query/spelling.h"

#define HELP_COLUMN 27

static const struct flag help_flag = {'h', "help", NULL, "show this help"};

struct known_flag {
    const struct flag *flag;
    const struct flag_group *group; /* NULL for --help */
};

/* The flags of all groups, in the forms that getopt_long() wants. */
struct flag_table {
    VECTOR(struct known_flag) known;
    VECTOR(struct option) options; /* each returns FLAG_LONG_ONLY plus its index in `known` */
    struct buffer letters;
};

static void table_add(struct flag_table *table, const struct flag *flag,
                      const struct flag_group *group)
{
    vector_push(&table->options, (struct option){
                                     .name = flag->name,
                                     .has_arg = flag->value ? required_argument : no_argument,
                                     .val = FLAG_LONG_ONLY + (int)table->known.count,
                                 });
    vector_push(&table->known, (struct known_flag){flag, group});
    if (flag->id < FLAG_LONG_ONLY)
        buffer_printf(&table->letters, "%c%s", flag->id, flag->value ? ":" : "");
}

static struct flag_table table_for(const struct command_line *line)
{
    struct flag_table table = {0};

    buffer_append_text(&table.letters, line->runs_command ? "+:" : ":");
    for (size_t i = 0; i < ARRAY_SIZE(line->groups) && line->groups[i].flags; i++)
        for (const struct flag *flag = line->groups[i].flags; flag->name; flag++)
            table_add(&table, flag, &line->groups[i]);
    table_add(&table, &help_flag, NULL);
    vector_push(&table.options, (struct option){0});
    return table;
}

static void table_free(struct flag_table *table)
{
    vector_free(&table->known);
    vector_free(&table->options);
    buffer_free(&table->letters);
}

/* The flag that getopt_long() means by `code`, or NULL. */
static const struct known_flag *table_find(const struct flag_table *table, int code)
{
    if (code >= FLAG_LONG_ONLY)
        return &table->known.items[code - FLAG_LONG_ONLY];
    vector_for_each (known, &table->known)
        if (known->flag->id == code)
            return known;
    return NULL;
}

/* The flag in the form that was typed. */
static char *flag_text(const struct flag *flag, int code)
{
    return code < FLAG_LONG_ONLY ? xasprintf("-%c", code) : xasprintf("--%s", flag->name);
}

static void print_flag(const struct flag *flag)
{
    int width = flag->id < FLAG_LONG_ONLY ? printf("  -%c, ", flag->id) : printf("      ");

    width += printf("--%s %s", flag->name, flag->value ? flag->value : "");
    for (const char *help = flag->help; *help; width = 0) {
        int length = (int)strcspn(help, "\n");

        printf("%*s%.*s\n", MAX(HELP_COLUMN - width, 1), "", length, help);
        help += length + (help[length] == '\n');
    }
}

static void print_help(const struct command_line *line, const char *command)
{
    printf("Usage: %s%s %s\n\n%s", command_prefix(command), command, line->usage,
           line->description);
    for (size_t i = 0; i < ARRAY_SIZE(line->groups) && line->groups[i].flags; i++) {
        printf("\n%s:\n", line->groups[i].title);
        for (const struct flag *flag = line->groups[i].flags; flag->name; flag++)
            print_flag(flag);
    }
    printf("\nExamples:\n%s", line->examples);
}

static struct error *unknown_long_flag(const struct flag_table *table, const char *argument)
{
    AUTO_FREE char *name = xstrndup(argument + 2, strcspn(argument + 2, "="));
    struct suggestion suggestion = {.typed = name};
    struct error *error = error_new("unknown flag --%s", name);

    vector_for_each (known, &table->known)
        suggestion_offer(&suggestion, known->flag->name);
    return suggestion.best ? error_with_hint(error, "did you mean --%s?", suggestion.best) : error;
}

/* The argument that getopt_long() has just taken for a longer flag, or NULL. An abbreviation would
 * stop working on the day that another flag began the same way. */
static const char *abbreviation(const struct flag_table *table, int code, char **argv)
{
    bool is_misused = code == ':' || code == '?';
    int meant = is_misused ? optopt : code;

    if (meant < FLAG_LONG_ONLY)
        return NULL;

    const char *argument = argv[optind - 1 - (!is_misused && optarg == argv[optind - 1])];
    size_t length = strlen(table_find(table, meant)->flag->name);
    return strcspn(argument + 2, "=") < length ? argument : NULL;
}

/* Explains the ':' or '?' that getopt_long() has just returned. */
static struct error *misused_flag(const struct flag_table *table, int code, char **argv)
{
    if (!optopt)
        return unknown_long_flag(table, argv[optind - 1]);

    const struct known_flag *known = table_find(table, optopt);
    if (!known)
        return error_new("unknown flag -%c", optopt);

    AUTO_FREE char *text = flag_text(known->flag, optopt);
    return code == ':' ? error_new("%s needs a value (%s)", text, known->flag->value)
                       : error_new("%s takes no value", text);
}

/* An address may hold a password, so only its scheme is repeated. */
static struct error *unexpected_argument(const char *argument)
{
    const char *host = strstr(argument, "://");

    return host ? error_new("unexpected argument '%.*s://…'", (int)(host - argument), argument)
                : error_new("unexpected argument '%s'", argument);
}

static struct error *apply_flags(const struct command_line *line, int argc, char **argv,
                                 bool *wants_help)
{
    SCOPED(table_free) struct flag_table table = table_for(line);

    optind = 0;
    for (;;) {
        int code = getopt_long(argc, argv, buffer_text(&table.letters), table.options.items, NULL);
        if (code == -1)
            break;

        const char *abbreviated = abbreviation(&table, code, argv);
        if (abbreviated)
            return unknown_long_flag(&table, abbreviated);

        const struct known_flag *known = table_find(&table, code);
        if (!known)
            return misused_flag(&table, code, argv);
        if (!known->group) {
            *wants_help = true;
            return NULL;
        }

        struct error *error = known->group->apply(known->group->options, known->flag->id, optarg);
        if (error) {
            AUTO_FREE char *text = flag_text(known->flag, code);
            return error_wrap(error, "%s", text);
        }
    }
    if (!line->runs_command && argc - optind > line->max_operands)
        return unexpected_argument(argv[optind + line->max_operands]);
    return NULL;
}

struct parsed_flags flags_parse(const struct command_line *line, int argc, char **argv)
{
    bool wants_help = false;
    struct error *error = apply_flags(line, argc, argv, &wants_help);

    if (error)
        return (struct parsed_flags){.finished = true, .status = console_usage(argv[0], error)};
    if (wants_help) {
        print_help(line, argv[0]);
        return (struct parsed_flags){.finished = true, .status = EXIT_DONE};
    }
    return (struct parsed_flags){.operands = argv + optind, .operand_count = argc - optind};
}

struct error *flag_set_true(void *options, int id, const char *value)
{
    (void)id;
    (void)value;
    *(bool *)options = true;
    return NULL;
}
