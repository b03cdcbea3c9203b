#include "support/fuzz.h"
#include "synthetic.h"

/* The input is code, then one FDE's instructions, then the rest of the section. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(buffer_free) struct buffer frames = {0};
    struct cursor in = cursor_over((struct bytes){data, size});
    struct bytes code = cursor_bytes(&in, cursor_u8(&in));
    struct bytes instructions = cursor_bytes(&in, cursor_u8(&in));

    if (instructions.size)
        synthetic_add_fde(&frames, CODE_ADDRESS, 24, instructions, 0);
    buffer_append(&frames, in.next, in.left);
    synthetic_exercise(code, buffer_bytes(&frames));
    return 0;
}
