#include "binary/demangle.h"

#include <ctype.h>
#include <setjmp.h>
#include <stdlib.h>

#define HAVE_DECL_BASENAME 1 /* or libiberty declares its own */
#include <libiberty/demangle.h>

/* Mangled names refer back to their own parts, so a short one can stand for gigabytes. A name past
 * these limits is left mangled. */
#define MAX_MANGLED_LENGTH (4 * KIB)
#define MAX_DEMANGLED_LENGTH (16 * KIB)
#define MAX_COMPONENTS 8192
#define MAX_SAVED_TEMPLATES 16384

struct output {
    struct buffer *text;
    jmp_buf too_long;
};

/* libiberty has no way to stop a printer, which holds nothing but stack. */
static void append_piece(const char *piece, size_t length, void *context)
{
    struct output *output = context;

    if (output->text->size + length > MAX_DEMANGLED_LENGTH)
        longjmp(output->too_long, 1);
    buffer_append(output->text, piece, length);
}

/* The size of a parsed C++ name with its back-references written out. */
struct tree_size {
    uintptr_t pool, pool_size; /* where libiberty keeps the components */
    size_t components, templates, references;
};

static void measure(const struct demangle_component *node, // NOLINT(misc-no-recursion): bounded
                    struct tree_size *size)
{
    /* Checking the pool keeps this safe with kinds of leaf that are newer than the list below. */
    if ((uintptr_t)node - size->pool >= size->pool_size || ++size->components > MAX_COMPONENTS)
        return;

    switch (node->type) {
    case DEMANGLE_COMPONENT_NAME:
    case DEMANGLE_COMPONENT_OPERATOR:
    case DEMANGLE_COMPONENT_BUILTIN_TYPE:
    case DEMANGLE_COMPONENT_FIXED_TYPE:
    case DEMANGLE_COMPONENT_SUB_STD:
    case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
    case DEMANGLE_COMPONENT_FUNCTION_PARAM:
    case DEMANGLE_COMPONENT_CHARACTER:
    case DEMANGLE_COMPONENT_NUMBER:
    case DEMANGLE_COMPONENT_UNNAMED_TYPE:
    case DEMANGLE_COMPONENT_CTOR:
    case DEMANGLE_COMPONENT_DTOR:
    case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
        return;
    case DEMANGLE_COMPONENT_LAMBDA:
    case DEMANGLE_COMPONENT_DEFAULT_ARG:
        measure(node->u.s_unary_num.sub, size);
        return;
    default:
        size->templates += node->type == DEMANGLE_COMPONENT_TEMPLATE;
        size->references += node->type == DEMANGLE_COMPONENT_REFERENCE ||
                            node->type == DEMANGLE_COMPONENT_RVALUE_REFERENCE;
        measure(node->u.s_binary.left, size);
        measure(node->u.s_binary.right, size);
    }
}

static bool print_cpp(struct demangle_component *tree, struct buffer *text)
{
    struct output output = {text};

    if (setjmp(output.too_long))
        return false;
    return cplus_demangle_print_callback(DMGL_NO_OPTS, tree, append_piece, &output);
}

/* Every function that returns a std::string has this tag. Others are their authors' own. */
static void remove_library_abi_tags(struct buffer *text)
{
    static const char tag[] = "[abi:cxx11]";
    const size_t length = sizeof(tag) - 1;

    for (uint8_t *at = text->data; (at = memmem(at, text->data + text->size - at, tag, length));) {
        text->size -= length;
        memmove(at, at + length, text->data + text->size - at);
    }
}

static bool demangle_cpp(const char *mangled, struct buffer *text)
{
    void *pool = NULL;
    struct demangle_component *tree = cplus_demangle_v3_components(mangled, DMGL_NO_OPTS, &pool);

    if (!tree)
        return false;

    /* The printer searches the whole tree without printing, and takes stack for every pair of a
     * template and a reference, so limiting its output is not enough. */
    struct tree_size size = {(uintptr_t)pool, 2 * strlen(mangled) * sizeof(*tree)};
    measure(tree, &size);
    bool printed = size.components <= MAX_COMPONENTS &&
                   size.templates * size.references <= MAX_SAVED_TEMPLATES && print_cpp(tree, text);
    free(pool);
    if (printed && text->size)
        remove_library_abi_tags(text);
    return printed;
}

/* "FG" or "DG", a count in base 62 and "_" bind that many lifetimes. libiberty steps through them
 * all, even in the parts of a name that it does not print. */
static bool binds_thousands_of_lifetimes(const char *mangled)
{
    for (const char *binder = mangled; (binder = strchr(binder + 1, 'G'));) {
        size_t digits = 0;

        if (binder[-1] != 'F' && binder[-1] != 'D')
            continue;
        while (isalnum((unsigned char)binder[1 + digits]))
            digits++;
        if (digits > 2 && binder[1 + digits] == '_')
            return true;
    }
    return false;
}

static bool demangle_rust(const char *mangled, struct buffer *text)
{
    struct output output = {text};

    if (mangled[1] == 'R' && binds_thousands_of_lifetimes(mangled))
        return false;
    if (setjmp(output.too_long))
        return false;
    return rust_demangle_callback(mangled, DMGL_NO_OPTS, append_piece, &output);
}

static bool is_clone_word(const char *word, size_t length)
{
    static const char *const words[] = {
        "cold", "part",   "isra",   "constprop", "clone",       "lto_priv",     "localalias",
        "llvm", "__uniq", "__part", "argprom",   "specialized", "content_hash",
    };

    if (length && strspn(word, "0123456789") >= length)
        return true;
    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        if (strlen(words[i]) == length && memcmp(words[i], word, length) == 0)
            return true;
    }
    return false;
}

static size_t length_without_clone_suffixes(const char *name, size_t length)
{
    for (const char *dot; (dot = memrchr(name, '.', length)) && dot > name; length = dot - name) {
        if (!is_clone_word(dot + 1, name + length - dot - 1))
            break;
    }
    return length;
}

static bool is_identifier(const char *name, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        unsigned char c = name[i];

        if (isascii(c) && !isalnum(c) && c != '_' && c != '$')
            return false;
    }
    return length > 0;
}

static bool demangle(const char *name, size_t length, struct buffer *text)
{
    char mangled[MAX_MANGLED_LENGTH + 1];

    /* What is cut off a long C++ name is most often parameters, which are not wanted anyway. */
    length = MIN(length, MAX_MANGLED_LENGTH);
    memcpy(mangled, name, length);
    mangled[length] = '\0';
    if (length < 2 || mangled[0] != '_' || (mangled[1] != 'Z' && mangled[1] != 'R'))
        return false;

    /* Rust's older names are valid C++ too, so it goes first. */
    if (demangle_rust(mangled, text))
        return true;
    text->size = 0;
    if (demangle_cpp(mangled, text))
        return true;
    text->size = 0;
    return false;
}

const char *function_name(const char *linker_name, struct buffer *scratch)
{
    size_t length = strnlen(linker_name, MAX_DEMANGLED_LENGTH);
    const char *version = memchr(linker_name, '@', length);
    size_t stem =
        length_without_clone_suffixes(linker_name, version ? version - linker_name : (long)length);

    scratch->size = 0;
    if (!demangle(linker_name, stem, scratch)) {
        /* In other languages' names, such as Go's "main.run.func1.2", every part matters. */
        if (!is_identifier(linker_name, stem)) {
            buffer_append(scratch, linker_name, length);
            return buffer_text(scratch);
        }
        buffer_append(scratch, linker_name, stem);
    }
    if (version && strcmp(version, "@plt") == 0)
        buffer_append_text(scratch, "@plt");
    return buffer_text(scratch);
}
