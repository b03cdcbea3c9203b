#include "binary/headers.h"
#include "exercise.h"
#include "support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(binary) struct binary *binary = NULL;

    if (succeeded(binary_open_memory((struct bytes){data, size}, "/nowhere/fuzzed", &binary)))
        exercise(binary, headers_code_start(binary_headers(binary)), KIB);
    return 0;
}
