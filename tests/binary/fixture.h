/* The programs built in fixtures/, and the tools that give a second opinion on them.
 * Anything that goes wrong in here fails the test. */
#pragma once

#include "base/buffer.h"
#include "base/file.h"
#include "binary/debug_file.h"
#include "support/scratch.h"

#define NO_SEARCH (&(struct debug_search){.root_fd = OWN_ROOT})

struct binary *open_path(const char *path, enum binary_storage storage);
struct binary *open_fixture(const char *name);
/* The fixture's bytes, which the caller frees. */
struct buffer read_fixture(const char *name);
/* Skips the test if the fixture was not built, for want of `compiler`. */
void need_fixture(const char *name, const char *compiler);

/* Runs a shell command in the fixtures' folder, and returns its output, which the caller frees. */
PRINTF_LIKE(1) char *output_of(const char *format, ...);
#define run(...) free(output_of(__VA_ARGS__))

/* Cuts the next line off `*rest`; NULL at the end. */
char *next_line(char **rest);

/* A symbol's address according to nm. */
uint64_t address_of(const char *fixture, const char *symbol);

/* For scratch_test(): `scratch` is the path of its folder, since commands run in another. */
#define SCRATCH_TEST(name)                      \
    static void name##_in(const char *scratch); \
    static void name(void **state)              \
    {                                           \
        name##_in(*state);                      \
    }                                           \
    static void name##_in(const char *scratch)
