#include "binary/symbols.h"

#include "base/affix.h"
#include "binary/demangle.h"
#include "binary/go_table.h"
#include "binary/plt.h"
#include "binary/spans.h"
#include "binary/symbol_table.h"
#include "binary/unpack.h"

#define MAX_TABLE_ENTRIES (16 * MIB)
#define MAX_ALIASES 256
#define MAX_NAME_LENGTH (4 * KIB)

enum source {
    SOURCE_DYNAMIC,
    SOURCE_STATIC, /* .symtab, of the debug file or else of the binary */
    SOURCE_MINI,   /* MiniDebugInfo */
    SOURCE_COUNT,
};

/* A span's value is its st_name; its tag is a source and these flags. */
enum {
    TAG_SOURCE = 0x03,
    TAG_LOCAL = 0x04,
    TAG_WEAK = 0x08,
    TAG_UNSIZED = 0x10,
};

/* Aliases all stay in the index, so that building it reads no names. */
struct symbols {
    struct binary *binary;
    struct binary *mini_debug_info;
    struct go_table *go;
    struct symbol_table tables[SOURCE_COUNT];
    struct spans functions;
    struct buffer name;
};

static void add_symbol(struct symbols *symbols, enum source source, const Elf64_Sym *symbol)
{
    const struct section_header *section =
        headers_section_at(symbols->tables[source].headers, symbol->st_shndx);
    bool in_code = section && (section->flags & SHF_EXECINSTR);
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    unsigned binding = ELF64_ST_BIND(symbol->st_info);
    uint64_t size = symbol->st_size;
    uint8_t tag = source;

    if (symbol->st_shndx == SHN_UNDEF || !symbol->st_name ||
        !(type == STT_FUNC || type == STT_GNU_IFUNC || (type == STT_NOTYPE && size && in_code)))
        return;

    tag |= binding == STB_LOCAL ? TAG_LOCAL : binding == STB_WEAK ? TAG_WEAK : 0;
    if (!size) {
        /* Only a full table shows where the next function starts; bound_unsized() cuts it there. */
        uint64_t offset = in_code ? symbol->st_value - section->elf_address : 0;

        size = in_code && source != SOURCE_DYNAMIC && offset <= section->size
                   ? section->size - offset
                   : 1;
        tag |= TAG_UNSIZED;
    }
    spans_add(&symbols->functions, symbol->st_value, size, symbol->st_name, tag);
}

static void add_table(struct symbols *symbols, enum source source, struct symbol_table table)
{
    Elf64_Sym symbol;

    symbols->tables[source] = table;
    for (size_t i = 1; i < MAX_TABLE_ENTRIES && symbol_table_get(&table, i, &symbol); i++)
        add_symbol(symbols, source, &symbol);
}

static void add_mini_debug_info(struct symbols *symbols)
{
    SCOPED(image_free) struct image image = {0};
    struct section packed;

    if (binary_section(symbols->binary, ".gnu_debugdata", &packed) &&
        unpack_xz(packed.bytes, &image) &&
        succeeded(binary_open_memory(image.bytes, ".gnu_debugdata", &symbols->mini_debug_info)))
        add_table(symbols, SOURCE_MINI, symbol_table_of(symbols->mini_debug_info, SHT_SYMTAB));
}

/* A symbol without a size ends at the next one. Within one that has a size it is a mere label. */
static void bound_unsized(struct spans *functions)
{
    struct span *items = functions->list.items;
    size_t count = functions->list.count;
    uint32_t sized_end = 0;

    for (size_t first = 0, next = 0; first < count; first = next) {
        for (; next < count && items[next].start == items[first].start; next++) {
            if (!(items[next].tag & TAG_UNSIZED))
                sized_end = MAX(sized_end, span_end(&items[next]));
        }
        for (struct span *span = &items[first]; span < &items[next]; span++) {
            if (!(span->tag & TAG_UNSIZED))
                continue;
            if (span->start < sized_end)
                span->size = 0;
            else if (next < count)
                span->size = MIN(span->size, items[next].start - span->start);
        }
    }
}

struct symbols *symbols_load(struct binary *binary, struct binary *debug_file)
{
    struct symbols *symbols = NEW(struct symbols);
    struct symbol_table full = {0};

    symbols->binary = binary;
    if (!binary && !debug_file)
        return symbols;
    symbols->functions.base = headers_code_start(binary_headers(binary ?: debug_file));

    if (debug_file)
        full = symbol_table_of(debug_file, SHT_SYMTAB);
    if (binary && !full.symbols.size)
        full = symbol_table_of(binary, SHT_SYMTAB);
    add_table(symbols, SOURCE_STATIC, full);
    if (binary) {
        add_table(symbols, SOURCE_DYNAMIC, symbol_table_of(binary, SHT_DYNSYM));
        if (!full.symbols.size)
            add_mini_debug_info(symbols);
        symbols->go = go_table_open(binary);
        binary_trim(binary);
    }
    if (debug_file)
        binary_trim(debug_file);

    spans_sort(&symbols->functions);
    bound_unsized(&symbols->functions);
    spans_link(&symbols->functions);
    return symbols;
}

void symbols_free(struct symbols *symbols)
{
    if (!symbols)
        return;
    go_table_free(symbols->go);
    binary_close(symbols->mini_debug_info);
    spans_free(&symbols->functions);
    buffer_free(&symbols->name);
    free(symbols);
}

static const char *linker_name(const struct symbols *symbols, const struct span *span)
{
    return symbol_table_string(&symbols->tables[span->tag & TAG_SOURCE], span->value);
}

/* Without its version, which .symtab has and .dynsym does not. */
static size_t name_length(const char *name)
{
    size_t length = strnlen(name, MAX_NAME_LENGTH);
    const char *version = memchr(name, '@', length);

    return version ? (size_t)(version - name) : length;
}

/* How far a name is from the one that a programmer would have typed. */
static size_t obscurity(const char *name)
{
    size_t underscores = 0;

    if (starts_with(name, "__vdso_")) /* its plain alias would be taken for libc's function */
        return 0;
    if (!*name || starts_with(name, "__GI_")) /* glibc's name for calls from within itself */
        return SIZE_MAX;
    while (underscores < 8 && name[underscores] == '_')
        underscores++;
    return underscores;
}

/* Negative if `a` is the better of two symbols at one address. Underscores count for more than
 * weakness, because libc makes "calloc" and "puts" weak aliases of its private names. */
static int compare_aliases(const struct symbols *symbols, const struct span *a,
                           const struct span *b)
{
    const char *a_name = linker_name(symbols, a), *b_name = linker_name(symbols, b);
    size_t a_length = name_length(a_name), b_length = name_length(b_name);
    int order = a->tag & TAG_UNSIZED ? COMPARE(b->size, a->size) : COMPARE(a->size, b->size);

    order = order ?: COMPARE(a->tag & TAG_LOCAL, b->tag & TAG_LOCAL);
    order = order ?: COMPARE(obscurity(a_name), obscurity(b_name));
    order = order ?: COMPARE(a->tag & TAG_WEAK, b->tag & TAG_WEAK);
    order = order ?: COMPARE(a_length, b_length);
    return order ?: memcmp(a_name, b_name, a_length);
}

static const struct span *best_span(const struct symbols *symbols, uint64_t elf_address)
{
    const struct spans *functions = &symbols->functions;
    const struct span *last = spans_find(functions, elf_address);
    const struct span *best = last;

    if (!last)
        return NULL;
    for (const struct span *alias = last; alias > functions->list.items;) {
        alias--;
        if (alias->start != last->start || last - alias > MAX_ALIASES)
            break;
        if (elf_address - functions->base < span_end(alias) &&
            compare_aliases(symbols, alias, best) < 0)
            best = alias;
    }
    return best;
}

static bool find_in_go_table(struct symbols *symbols, uint64_t elf_address, struct symbol *out)
{
    struct go_function function;

    if (!symbols->go || !go_table_function(symbols->go, elf_address, &function))
        return false;
    symbols->name.size = 0;
    buffer_append(&symbols->name, function.name, strnlen(function.name, MAX_NAME_LENGTH));
    *out = (struct symbol){buffer_text(&symbols->name), function.elf_address, function.size};
    return *out->name;
}

static bool find_in_index(struct symbols *symbols, uint64_t elf_address, struct symbol *out)
{
    const struct span *span = best_span(symbols, elf_address);

    if (!span)
        return false;
    *out = (struct symbol){function_name(linker_name(symbols, span), &symbols->name),
                           symbols->functions.base + span->start, span->size};
    return *out->name;
}

static const char *stub_target(const struct symbols *symbols, const struct plt_stub *stub)
{
    const struct symbol_table *dynamic = &symbols->tables[SOURCE_DYNAMIC];
    Elf64_Sym symbol;

    if (stub->symbol_index) {
        symbol_table_get(dynamic, stub->symbol_index, &symbol);
        return symbol_table_string(dynamic, symbol.st_name);
    }

    const struct span *resolver = best_span(symbols, stub->resolver);
    return resolver ? linker_name(symbols, resolver) : "";
}

static bool find_in_plt(struct symbols *symbols, uint64_t elf_address, struct symbol *out)
{
    struct plt_stub stub;

    if (!symbols->binary || !plt_find(symbols->binary, elf_address, &stub) ||
        !*function_name(stub_target(symbols, &stub), &symbols->name))
        return false;
    buffer_append_text(&symbols->name, "@plt");
    *out = (struct symbol){buffer_text(&symbols->name), stub.elf_address, stub.size};
    return true;
}

bool symbols_find(struct symbols *symbols, uint64_t elf_address, struct symbol *out)
{
    /* Go's own table comes first, so that stripping a Go program changes no name. */
    return find_in_go_table(symbols, elf_address, out) ||
           find_in_index(symbols, elf_address, out) || find_in_plt(symbols, elf_address, out);
}
