/* Random catalog entries, and digests that compare entries across catalogs by what they say. */
#pragma once

#include "profile/sample.h"
#include "support/random.h"

/* Any bytes but NUL, from a small enough set that some recur. */
static inline string_id random_string(struct random *random, struct catalog *catalog)
{
    struct random letters = {random_below(random, 5000)};
    char text[24] = {0};

    for (size_t i = random_below(&letters, sizeof(text)); i-- > 0;)
        text[i] = (char)(1 + random_below(&letters, 255));
    return catalog_add_string(catalog, text);
}

/* Of any magnitude, from 0 to 64 bits. */
static inline uint64_t random_number(struct random *random)
{
    uint64_t bits = random_next(random);

    return bits >> random_below(random, 64);
}

static inline frame_id random_frame(struct random *random, struct catalog *catalog)
{
    if (random_below(random, 3))
        return random_below(random, catalog->frames.count);

    struct frame frame = {.object = random_below(random, catalog->objects.count)};
    if (!random_below(random, 8)) {
        struct object object = {.kind = random_below(random, OBJECT_JIT + 1)};

        object.path = random_string(random, catalog);
        object.build_id = random_string(random, catalog);
        frame.object = catalog_add_object(catalog, object);
    }
    frame.address = random_number(random);
    frame.function = random_string(random, catalog);
    frame.file = random_string(random, catalog);
    frame.line = random_number(random);
    frame.flags = random_below(random, 2 * FRAME_INLINED);
    return catalog_add_frame(catalog, frame);
}

static inline stack_id random_stack(struct random *random, struct catalog *catalog)
{
    stack_id stack = random_below(random, 16) ? random_below(random, catalog->stacks.count) : 0;

    for (size_t calls = random_below(random, 5); calls > 0; calls--)
        stack = catalog_add_stack(catalog, stack, random_frame(random, catalog));
    return stack;
}

static inline task_id random_task(struct random *random, struct catalog *catalog)
{
    if (random_below(random, 16))
        return random_below(random, catalog->tasks.count);

    struct task task = {.labels = random_below(random, catalog->labels.count)};
    for (size_t labels = random_below(random, 3); labels > 0; labels--) {
        struct label label = {.next = task.labels, .key = random_string(random, catalog)};

        label.value = random_string(random, catalog);
        task.labels = catalog_add_label(catalog, label);
    }
    task.pid = random_number(random);
    task.tid = random_number(random);
    task.comm = random_string(random, catalog);
    task.process = random_string(random, catalog);
    task.cgroup = random_string(random, catalog);
    task.host = random_string(random, catalog);
    return catalog_add_task(catalog, task);
}

static inline uint64_t digest_string(uint64_t digest, const struct catalog *catalog, string_id id)
{
    for (const char *text = catalog_string(catalog, id); *text; text++)
        digest = hash_word(digest, (uint8_t)*text);
    return hash_word(digest, 0);
}

static inline uint64_t digest_stack(const struct catalog *catalog, stack_id id)
{
    uint64_t digest = 0;

    for (; id; id = catalog_stack(catalog, id).parent) {
        struct frame frame = catalog_frame(catalog, catalog_stack(catalog, id).frame);
        struct object object = catalog_object(catalog, frame.object);

        digest = hash_word(hash_word(digest, frame.address), frame.line);
        digest = hash_word(hash_word(digest, frame.flags), object.kind);
        digest = digest_string(digest_string(digest, catalog, frame.function), catalog, frame.file);
        digest =
            digest_string(digest_string(digest, catalog, object.path), catalog, object.build_id);
    }
    return digest;
}

static inline uint64_t digest_task(const struct catalog *catalog, task_id id)
{
    struct task task = catalog_task(catalog, id);
    uint64_t digest = hash_word(hash_word(0, task.pid), task.tid);

    digest = digest_string(digest_string(digest, catalog, task.comm), catalog, task.process);
    digest = digest_string(digest_string(digest, catalog, task.cgroup), catalog, task.host);
    for (label_id next = task.labels; next; next = catalog_label(catalog, next).next) {
        struct label label = catalog_label(catalog, next);

        digest = digest_string(digest_string(digest, catalog, label.key), catalog, label.value);
    }
    return digest;
}
