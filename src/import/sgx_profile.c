/* sgx-profile.data, from Gramine's earlier profiler: "counter 0xADDRESS NANOSECONDS" and
 * "file 0xLOAD_BIAS PATH", in any order. It has neither stacks nor times. */
#include <ctype.h>
#include <strings.h>

#include "base/affix.h"
#include "base/file.h"
#include "import/decimal.h"
#include "import/format.h"
#include "import/sgx_files.h"
#include "import/text.h"

/* How many lines recognition looks at. */
#define JUDGED_LINES 200
#define MAX_COUNTERS (4 << 20)
#define MAX_PID 4194304

struct entry {
    enum {
        ENTRY_NONE,
        ENTRY_COUNTER,
        ENTRY_FILE
    } kind;
    uint64_t address;
    uint64_t weight_ns;
    struct text path;
};

struct counter {
    uint64_t runtime_address;
    uint64_t weight_ns;
};

typedef VECTOR(struct counter) counter_list;

static bool is_keyword(struct text word, const char *keyword)
{
    return text_length(word) == strlen(keyword) &&
           strncasecmp(word.start, keyword, strlen(keyword)) == 0;
}

static bool parse_address(struct text word, uint64_t *out)
{
    if (text_length(word) < 3 || strncasecmp(word.start, "0x", 2) != 0)
        return false;
    *out = 0;
    for (const char *at = word.start + 2; at < word.end; at++) {
        int digit = tolower((unsigned char)*at);

        if (!isxdigit(digit) || *out >> 60)
            return false;
        *out = *out << 4 | (digit - (digit > '9' ? 'a' - 10 : '0'));
    }
    return true;
}

static struct entry parse_line(struct text line)
{
    struct text keyword = text_take_word(&line);
    struct entry entry = {ENTRY_NONE};
    struct decimal weight;

    if (!parse_address(text_take_word(&line), &entry.address) || text_has(line, '\0'))
        return entry;

    struct text rest = text_trim(line);
    if (is_keyword(keyword, "file") && text_length(rest))
        return (struct entry){ENTRY_FILE, entry.address, .path = rest};
    if (is_keyword(keyword, "counter") && decimal_parse(rest.start, text_length(rest), &weight))
        return (struct entry){ENTRY_COUNTER, entry.address, weight.whole};
    return entry;
}

static bool recognise(struct bytes head)
{
    struct text rest = whole_lines_of(head);
    size_t entries = 0, others = 0;

    while (text_length(rest) && entries + others < JUDGED_LINES) {
        struct text line = text_trim(text_take_line(&rest));

        if (parse_line(line).kind != ENTRY_NONE)
            entries++;
        else
            others += text_length(line) > 0;
    }
    return entries && entries >= others;
}

static struct error *read_lines(struct input *input, struct builder *builder,
                                counter_list *counters, struct sgx_files *files)
{
    size_t length;

    for (char *start; (start = input_line(input, &length));) {
        struct text line = text_trim(text_without_colours(start, length));
        struct entry entry = parse_line(line);

        if (entry.kind == ENTRY_FILE) {
            AUTO_FREE char *path = xstrndup(entry.path.start, text_length(entry.path));

            TRY(sgx_files_add(files, path, entry.address));
        } else if (entry.kind == ENTRY_NONE && text_length(line)) {
            builder_skip(builder, "line", "without a counter or a file", input->line);
        } else if (entry.weight_ns && counters->count == MAX_COUNTERS) {
            return error_with_hint(error_new("it has more than %d counters", MAX_COUNTERS),
                                   "split it, and keep the file lines in each part");
        } else if (entry.weight_ns) {
            vector_push(counters, (struct counter){entry.address, entry.weight_ns});
        }
    }
    return NULL;
}

/* Only its name, "sgx-profile-PID.data", tells which process a file is of. */
static task_id find_task(struct builder *builder, const char *path)
{
    static const char prefix[] = "sgx-profile-";
    const char *name = path_base_name(path);
    char *end;

    if (!starts_with(name, prefix) || !isdigit((unsigned char)name[strlen(prefix)]))
        return 0;

    unsigned long pid = strtoul(name + strlen(prefix), &end, 10);
    if (!pid || pid > MAX_PID || !starts_with(end, ".data"))
        return 0;

    string_id comm = catalog_add_string(builder->catalog, "enclave");
    return catalog_add_task(builder->catalog, (struct task){pid, pid, comm, comm});
}

static struct error *read_sgx_profile(struct input *input, const struct import_options *options,
                                      struct builder *builder)
{
    AUTO(sgx_files) struct sgx_files *files = sgx_files_new(&options->search);
    AUTO_FREE counter_list counters = {0};
    struct imported_sample sample = {.task = find_task(builder, options->name)};

    TRY(builder_event(builder, "cpu", UNIT_NANOSECONDS, &sample.event));
    TRY(read_lines(input, builder, &counters, files));
    vector_for_each (counter, &counters) {
        frame_id frame = sgx_files_name(files, builder->catalog, counter->runtime_address);

        sample.stack = builder_stack(builder, &frame, 1);
        sample.weight = counter->weight_ns;
        TRY(builder_add(builder, &sample));
    }
    sgx_files_warn(files, input_written_ns(input), builder);
    return NULL;
}

const struct import_format sgx_profile_format = {"sgx-profile", recognise, read_sgx_profile};
