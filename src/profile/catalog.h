/* The dictionary that samples point into: strings, objects, frames, stacks, labels and tasks.
 *
 * Each kind is numbered from 0 in order of arrival, equal entries share an id, and an entry refers
 * only to entries that came before it. Id 0 is always there and means "none": the empty string, the
 * empty stack, and an all-zero entry of the other kinds. A catalog belongs to one thread. */
#pragma once

#include "base/intern.h"

/* The deepest stack that is kept. Beyond it the root end is dropped, and the stack is truncated. */
#define MAX_STACK_FRAMES 4096

typedef uint32_t string_id;
typedef uint32_t object_id;
typedef uint32_t frame_id;
typedef uint32_t stack_id;
typedef uint32_t label_id;
typedef uint32_t task_id;

/* What ends the name of a function in the kernel. */
#define KERNEL_SUFFIX "_[k]"

/* The values of these enums are stored in recordings. */
enum object_kind {
    OBJECT_UNKNOWN = 0, /* no file could be read; addresses are file offsets, or run-time ones */
    OBJECT_ELF = 1,     /* addresses are ELF virtual addresses; the vDSO's path is "[vdso]" */
    OBJECT_KERNEL = 2,  /* "[kernel]"; addresses are offsets from _text */
    OBJECT_MODULE = 3,  /* "[NAME]"; addresses are offsets from the module's .text */
    OBJECT_JIT = 4,     /* one process's generated code; addresses are run-time ones */
};

static inline bool is_kernel_kind(enum object_kind kind)
{
    return kind == OBJECT_KERNEL || kind == OBJECT_MODULE;
}

enum frame_flags {
    FRAME_RETURN = 1 << 0,    /* `address` follows a call, rather than being the one executing */
    FRAME_UNNAMED = 1 << 1,   /* no symbol was found, so `function` is "FILE+0xADDRESS" */
    FRAME_TRUNCATED = 1 << 2, /* the root "[truncated]" of a stack that is not whole */
    FRAME_RESOLVED = 1 << 3,  /* `file` and `line` are final, and inlined calls have own frames */
    FRAME_INLINED = 1 << 4,   /* was inlined into its parent, whose address it shares */
};

struct object {
    string_id path;     /* as the process saw it */
    string_id build_id; /* as binary_id() gives it */
    uint32_t kind;      /* enum object_kind */
};

struct frame {
    uint64_t address;
    object_id object;
    string_id function; /* as it is shown: demangled, and in the kernel with KERNEL_SUFFIX */
    string_id file;
    uint32_t line;
    uint32_t flags;    /* enum frame_flags */
    uint32_t reserved; /* zero */
};

/* A stack is its leaf's node in a prefix tree. */
struct stack {
    stack_id parent; /* 0 above a root */
    frame_id frame;
};

/* A set of labels is a list, in which the first of a key overrides later ones. */
struct label {
    label_id next;
    string_id key;
    string_id value;
};

/* A thread, as it was when sampled. One that is renamed or moved becomes another task. */
struct task {
    uint32_t pid;
    uint32_t tid;
    string_id comm;    /* the thread's name: any bytes but NUL */
    string_id process; /* the main thread's name */
    string_id cgroup;  /* its cgroup v2 path, from "/" */
    string_id host;
    label_id labels;
};

/* The fields are public only so that the hot accessors can be inline. */
struct catalog {
    struct string_table strings;
    struct record_table objects, frames, stacks, labels, tasks;
    uint32_t stack_capacity, branch_count; /* see catalog_add_stack() */
    uint32_t generation;                   /* how many times it was cleared */
};

struct catalog *catalog_new(void);
void catalog_free(struct catalog *catalog);
DEFINE_AUTO(catalog, catalog_free);

/* Forgets everything, which is how a long recording bounds its memory. Flush the sink first. */
void catalog_clear(struct catalog *catalog);

/* Roughly how much memory the entries take. */
size_t catalog_bytes(const struct catalog *catalog);

string_id catalog_add_string(struct catalog *catalog, const char *text);
object_id catalog_add_object(struct catalog *catalog, struct object object);
frame_id catalog_add_frame(struct catalog *catalog, struct frame frame);
label_id catalog_add_label(struct catalog *catalog, struct label label);
task_id catalog_add_task(struct catalog *catalog, struct task task);

/* `rest` with one more label before it, unless the key or the value is empty. */
label_id catalog_add_label_text(struct catalog *catalog, label_id rest, const char *key,
                                const char *value);

/* Private to catalog_add_stack(). */
stack_id catalog_add_branch(struct catalog *catalog, struct stack stack);

/* The stack in which `parent` calls `frame`.
 *
 * A new stack adds a chain of nodes, so most nodes come just after their parent. Those are found
 * there, and only the others, the branches, are hashed. */
static inline stack_id catalog_add_stack(struct catalog *catalog, stack_id parent, frame_id frame)
{
    struct stack *next = (struct stack *)catalog->stacks.records + parent + 1;

    if (parent + 1 < catalog->stacks.count) {
        if (next->parent == parent && next->frame == frame)
            return parent + 1;
    } else if (likely(parent && catalog->stacks.count < catalog->stack_capacity)) {
        *next = (struct stack){parent, frame};
        return catalog->stacks.count++;
    }
    return catalog_add_branch(catalog, (struct stack){parent, frame});
}

/* The stack whose only frame is "[truncated]". */
stack_id catalog_truncated_root(struct catalog *catalog);

/* Ids are not checked. The text lasts until the catalog is cleared; the rest are copies. */
static inline const char *catalog_string(const struct catalog *catalog, string_id id)
{
    return catalog->strings.strings.items[id];
}

#define DEFINE_CATALOG_GETTER(kind)                                                       \
    static inline struct kind catalog_##kind(const struct catalog *catalog, kind##_id id) \
    {                                                                                     \
        return ((const struct kind *)catalog->kind##s.records)[id];                       \
    }
DEFINE_CATALOG_GETTER(object)
DEFINE_CATALOG_GETTER(frame)
DEFINE_CATALOG_GETTER(stack)
DEFINE_CATALOG_GETTER(label)
DEFINE_CATALOG_GETTER(task)
#undef DEFINE_CATALOG_GETTER

/* The value of `key` in a set of labels, or 0. */
string_id catalog_find_label(const struct catalog *catalog, label_id labels, const char *key);

/* An address inside the frame's own instruction: a call can be the last of its function. */
static inline uint64_t frame_lookup_address(struct frame frame)
{
    return frame.address - (frame.flags & FRAME_RETURN ? 1 : 0);
}
