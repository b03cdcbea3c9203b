#include "cli/snapshot_flags.h"

#include "base/file.h"
#include "cli/console.h"
#include "snapshot/protocol.h"
#include "terminal/human.h"

#define BLANKS " \t\r\n"

enum {
    FLAG_TOKEN_FILE = FLAG_LONG_ONLY
};

static const struct flag shared_flags[] = {
    {'o', "output", "DIR", "write DIR/0001, DIR/0002... (" DEFAULT_SNAPSHOT_FOLDER ")"},
    {FLAG_TOKEN_FILE, "token-file", "FILE",
     "the secret that a collector and its senders share;\nor set PERCH_TOKEN. TCP needs one"},
    {0},
};

static struct error *apply(void *options, int id, const char *value)
{
    struct snapshot_flags *flags = options;

    *(id == 'o' ? &flags->directory : &flags->token_file) = value;
    return *value ? NULL : error_new("the name is empty");
}

struct flag_group snapshot_flag_group(struct snapshot_flags *flags)
{
    return (struct flag_group){"Files", shared_flags, apply, flags};
}

struct error *snapshot_token(const struct snapshot_flags *flags, char **out)
{
    SCOPED(buffer_free) struct buffer content = {0};
    const char *origin = flags->token_file ?: "PERCH_TOKEN";
    struct error *error = NULL;

    if (flags->token_file)
        error = file_read(flags->token_file, 64 * KIB, &content);
    else
        buffer_append_text(&content, getenv("PERCH_TOKEN") ?: "");

    char *token = buffer_text(&content);
    bool is_text = strlen(token) == content.size;
    token += byte_order_mark_size(text_bytes(token));
    token += strspn(token, BLANKS);

    size_t length = strlen(token);
    while (length && strchr(BLANKS, token[length - 1]))
        length--;
    if (!error && (!is_text || length > MAX_TOKEN_BYTES || (flags->token_file && !length)))
        error = error_new("%s must hold 1 to %d bytes of text", origin, MAX_TOKEN_BYTES);
    if (error)
        return error_with_hint(error, "make a token with: head -c 24 /dev/urandom | base64");
    *out = length ? xstrndup(token, length) : NULL;
    return NULL;
}

static void report_saved(void *progress, const struct snapshot_report *report)
{
    const struct process_state *state = report->state;
    const struct snapshot_ending *ending = report->ending;
    size_t threads = state->threads.count, stuck = 0;

    progress_clear(progress);
    if (ending->failure) {
        console_say("kept %s, incomplete: trigger %s, %s", report->place, state->trigger,
                    human_size(report->memory_bytes).text);
        return;
    }
    console_say("wrote %s: trigger %s, %zu thread%s, %s, paused %s", report->place, state->trigger,
                threads, plural(threads), human_size(report->memory_bytes).text,
                human_duration(ending->pause_ns).text);

    vector_for_each (thread, &state->threads)
        stuck += !thread->is_stopped;
    if (stuck)
        console_say("%zu thread%s would not stop, and only RIP and RSP are known", stuck,
                    plural(stuck));
    if (state->is_late)
        console_say("the thread had run on from the call before it could be stopped");
    if (ending->unreadable_bytes)
        console_say("%s could not be read, and shows as zeros",
                    human_size(ending->unreadable_bytes).text);
}

struct snapshot_listener snapshot_reporter(struct progress *progress)
{
    return (struct snapshot_listener){report_saved, progress};
}
