#include "query/specimen.h"

void specimen_leaf(struct specimen_call *call, uint32_t line);

__attribute__((noinline)) void specimen_leaf(struct specimen_call *call, uint32_t line)
{
    call->return_address = (uintptr_t)__builtin_return_address(0);
    call->inner_line = line;
}

__attribute__((always_inline)) static inline uint32_t specimen_inner(struct specimen_call *call,
                                                                     uint32_t line)
{
    specimen_leaf(call, __LINE__);
    return line;
}

void specimen_outer(struct specimen_call *call)
{
    call->outer_line = specimen_inner(call, __LINE__);
}
