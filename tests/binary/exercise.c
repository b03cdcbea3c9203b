#include "exercise.h"
#include "support/fuzz.h"

#include "base/file.h"
#include "binary/go_table.h"
#include "binary/lines.h"
#include "binary/symbols.h"

#define QUESTIONS 128

static void check_lines(struct lines *lines, uint64_t address)
{
    struct source_location chain[MAX_INLINE_DEPTH];
    size_t depth = lines_find(lines, address, chain);

    insist(depth <= MAX_INLINE_DEPTH);
    for (size_t i = 0; i < depth; i++)
        insist((!chain[i].function || *chain[i].function) && (!chain[i].file || *chain[i].file));
}

size_t exercise(struct binary *binary, uint64_t start, uint64_t size)
{
    struct bytes file = binary_bytes(binary);
    AUTO(symbols) struct symbols *symbols = symbols_load(binary, NULL);
    AUTO(go_table) struct go_table *go = go_table_open(binary);
    AUTO(lines) struct lines *lines = lines_open(binary, NULL, &(struct debug_search){OWN_ROOT});
    size_t named = 0;

    for (uint64_t i = 0; i < QUESTIONS; i++) {
        uint64_t address = start + i * size / QUESTIONS;
        struct bytes code = binary_bytes_at(binary, address);
        struct symbol symbol;
        uint32_t frame_size;

        insist(!code.size ||
               (code.data >= file.data && code.data + code.size <= file.data + file.size));
        if (symbols_find(symbols, address, &symbol)) {
            insist(*symbol.name && address - symbol.elf_address < symbol.size);
            named++;
        }
        if (go && go_table_frame_size(go, address, &frame_size))
            insist(frame_size <= INT32_MAX);
        if (lines)
            check_lines(lines, address);
    }
    return named;
}
