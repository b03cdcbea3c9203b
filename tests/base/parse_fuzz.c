#include "base/cursor.h"
#include "base/parse.h"
#include "support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor in = cursor_over((struct bytes){data, size});
    int64_t now_ns = (int64_t)cursor_u64(&in), ns;
    AUTO_FREE char *text = xstrndup(in.left ? (const char *)in.next : "", in.left);
    uint64_t number, bytes;

    if (succeeded(parse_duration(text, &ns)) && ns < 0)
        abort();
    /* A plain number is also a size. */
    bool is_size = succeeded(parse_size(text, &bytes));
    if (succeeded(parse_number(text, 0, UINT64_MAX, &number)) && (!is_size || bytes != number))
        abort();
    error_free(parse_time(text, now_ns, &ns));
    return 0;
}
