#include "store/untrusted.h"
#include "support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    try_dictionary((struct bytes){data, size});
    return 0;
}
