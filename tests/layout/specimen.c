#include "specimen.h"

struct specimen *specimen_open(const char *fixture)
{
    struct specimen *specimen = NEW(struct specimen);
    struct binary *binary = open_fixture(fixture);

    specimen->search.root_fd = OWN_ROOT;
    specimen->binary = binary;
    specimen->debug_file = debug_file_find(binary_id(binary), binary, &specimen->search);
    assert_ok(
        attributor_open(binary, specimen->debug_file, &specimen->search, &specimen->attributor));
    return specimen;
}

void specimen_free(struct specimen *specimen)
{
    attributor_free(specimen->attributor);
    binary_close(specimen->debug_file);
    binary_close(specimen->binary);
    free(specimen);
}
