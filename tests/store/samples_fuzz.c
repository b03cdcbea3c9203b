#include "store/untrusted.h"
#include "support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    try_samples((struct bytes){data, size});
    try_totals((struct bytes){data, size});
    return 0;
}
