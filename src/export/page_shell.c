#include "export/page_shell.h"

#include <string.h>

#include "base/affix.h"
#include "base/secret.h"

#define CHARSET_TAG "<meta charset=\"utf-8\""
#define STYLE_TAG "<link rel=\"stylesheet\" href=\""
#define SCRIPT_TAG "<script type=\"module\" src=\""
/* A data: URL has no folder, so modules name each other through the import map, with this. */
#define MODULE_PREFIX "perch/"

struct shell {
    const struct page_file *files;
    const struct page_data *data;
    struct secret nonce;
    FILE *out;
};

static size_t folder_length(const char *path, size_t length)
{
    const char *slash = memrchr(path, '/', length);

    return slash ? slash + 1 - path : 0;
}

/* The file that `from` means by the relative path at `name`, which ends at a quote; or NULL. */
static const struct page_file *find_file(const struct page_file *files, const char *from,
                                         const char *name)
{
    size_t folder = folder_length(from, strlen(from));

    name += starts_with(name, "./") ? 2 : 0;
    for (; folder && starts_with(name, "../"); name += 3)
        folder = folder_length(from, folder - 1);

    AUTO_FREE char *path =
        xasprintf("%.*s%.*s", (int)folder, from, (int)strcspn(name, "\"'"), name);
    for (; files->path; files++)
        if (strcmp(files->path, path) == 0)
            return files;
    return NULL;
}

/* As part of a URL, inside a JSON string, inside a script. */
static void write_module(const struct shell *shell, const struct page_file *module)
{
    for (const char *next = module->text; *next;) {
        unsigned char byte = *next++;
        bool opens_path =
            (byte == '"' || byte == '\'') && (starts_with(next, "./") || starts_with(next, "../"));
        const struct page_file *import =
            opens_path ? find_file(shell->files, module->path, next) : NULL;

        if (byte < ' ' || byte > '~' || strchr("%#?\"\\<>", byte))
            fprintf(shell->out, "%%%02x", byte);
        else
            putc_unlocked(byte, shell->out);
        if (import) {
            fprintf(shell->out, MODULE_PREFIX "%s", import->path);
            next += strcspn(next, "\"'");
        }
    }
    /* What a browser's debugger calls it. */
    fprintf(shell->out, "%%0a//%%23 sourceURL=" MODULE_PREFIX "%s", module->path);
}

static struct error *write_scripts(const struct shell *shell, const struct page_file *entry)
{
    const char *separator = "";

    if (shell->data) {
        fputs("<script type=\"application/json\" id=\"perch-data\">", shell->out);
        TRY(shell->data->write(shell->data->context, shell->out));
        fputs("</script>\n", shell->out);
    }
    fprintf(shell->out, "<script type=\"importmap\" nonce=\"%s\">{\"imports\": {",
            shell->nonce.text);
    for (const struct page_file *file = shell->files; file->path; file++) {
        if (strcmp(strrchr(file->path, '.') ?: "", ".js") != 0)
            continue;
        fprintf(shell->out, "%s\n\"" MODULE_PREFIX "%s\": \"data:text/javascript;charset=utf-8,",
                separator, file->path);
        write_module(shell, file);
        fputc('"', shell->out);
        separator = ",";
    }
    /* Imports inherit the nonce, so the policy need not allow data: URLs as such. */
    fprintf(shell->out,
            "\n}}</script>\n<script type=\"module\" nonce=\"%s\">import \"" MODULE_PREFIX
            "%s\";</script>\n",
            shell->nonce.text, entry->path);
    return NULL;
}

static void write_policy(const struct shell *shell)
{
    fprintf(shell->out,
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
            "script-src 'nonce-%s'; style-src 'nonce-%s'; img-src data: blob:; connect-src '%s'; "
            "base-uri 'none'; form-action 'none'\">\n",
            shell->nonce.text, shell->nonce.text, shell->data ? "none" : "self");
}

static struct error *write_line(const struct shell *shell, const char *line, size_t length)
{
    const char *tag = line + strspn(line, " \t");
    bool is_style = starts_with(tag, STYLE_TAG);

    if (!is_style && !starts_with(tag, SCRIPT_TAG)) {
        fprintf(shell->out, "%.*s\n", (int)length, line);
        if (starts_with(tag, CHARSET_TAG))
            write_policy(shell);
        return NULL;
    }

    const char *name = tag + strlen(is_style ? STYLE_TAG : SCRIPT_TAG);
    const struct page_file *file = find_file(shell->files, "", name);
    if (!file)
        return error_with_hint(
            error_new("this build lacks web/%.*s", (int)strcspn(name, "\""), name),
            "build it again from a whole source tree");
    if (!is_style)
        return write_scripts(shell, file);
    fprintf(shell->out, "<style nonce=\"%s\">\n%s</style>\n", shell->nonce.text, file->text);
    return NULL;
}

struct error *page_shell_write(const struct page_file *files, const struct page_data *data,
                               FILE *out)
{
    struct shell shell = {files, data, .out = out};
    const struct page_file *index = find_file(files, "", "index.html");

    if (!index)
        return error_with_hint(error_new("this build lacks web/index.html"),
                               "build it again from a whole source tree");
    TRY(secret_make(&shell.nonce));
    for (const char *line = index->text; *line;) {
        size_t length = strcspn(line, "\n");

        TRY(write_line(&shell, line, length));
        line += length + (line[length] == '\n');
    }
    return NULL;
}
