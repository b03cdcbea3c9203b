#include "unwind/go_rule.h"

#include "unwind/x86_code.h"

/* The longest that a prologue takes to set the frame pointer, in a function with a small frame. */
#define PROLOGUE_SIZE 14

/* The runtime's functions for which the table's flags do not tell the whole story. */
static const struct {
    const char *name;
    uint8_t kind;
    uint8_t flags;
} special_functions[] = {
    /* They run something on the system stack, and come back. */
    {"runtime.systemstack", RULE_GO_SWITCH},
    {"runtime.asmcgocall", RULE_GO_SWITCH},
    {"runtime.morestack", RULE_GO_GROWTH},
    /* They give up one stack for good. The scheduler runs under mcall, for no goroutine. */
    {"runtime.mcall", RULE_OUTERMOST},
    {"gogo", RULE_OUTERMOST},
    /* The program's entry point, which jumps on. */
    {"_rt0_amd64_linux", RULE_OUTERMOST},
    {"_rt0_amd64", RULE_OUTERMOST},
    /* A signal handler makes it look as if the interrupted instruction had called these. */
    {"runtime.asyncPreempt", RULE_SP, RULE_INTERRUPTED},
    {"runtime.sigpanic", RULE_SP, RULE_INTERRUPTED},
    /* Go's own tracebacks stop at these, or mistrust them, but their frames are ordinary. */
    {"runtime.sigtramp", RULE_SP},
    {"runtime.cgocallback", RULE_SP},
    {"runtime.clone", RULE_SP},
};

bool go_find_rule(const struct binary *binary, const struct go_table *table, uint64_t elf_address,
                  bool is_return, struct rule *out)
{
    struct go_function function;
    uint32_t frame_size;

    if (!go_table_function(table, elf_address - is_return, &function) ||
        !go_table_frame_size(table, elf_address - is_return, &frame_size) ||
        frame_size > INT32_MAX - 8)
        return false;

    *out = (struct rule){frame_size + 8, 0, RULE_SP};
    if (is_return && frame_size)
        *out = (struct rule){frame_size + 8, -16, RULE_SP, RULE_GO_FRAMED};
    for (size_t i = 0; i < ARRAY_SIZE(special_functions); i++) {
        if (strcmp(function.name, special_functions[i].name) == 0) {
            out->kind = special_functions[i].kind;
            out->flags |= special_functions[i].flags;
            return true;
        }
    }

    if (function.outermost) {
        out->kind = RULE_OUTERMOST;
    } else if (function.switches_stack && frame_size &&
               elf_address - function.elf_address >= PROLOGUE_SIZE) {
        /* It calls the vDSO or C on another stack. Until it is back, only its frame pointer is
         * left on this one. */
        struct rule returning;

        if (!x86_infer_rule(binary, elf_address, &returning) || returning.kind != RULE_SP)
            *out = (struct rule){16, -16, RULE_FP, RULE_GO_FRAMED};
    }
    return true;
}
