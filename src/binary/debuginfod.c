#include "binary/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <string.h>

/* The library is loaded only when it is needed: with libcurl it would double start-up time. */
struct library {
    typeof(debuginfod_begin) *begin;
    typeof(debuginfod_end) *end;
    typeof(debuginfod_find_debuginfo) *find;
    typeof(debuginfod_set_progressfn) *set_progressfn;
    typeof(debuginfod_set_user_data) *set_user_data;
    typeof(debuginfod_get_user_data) *get_user_data;
};

struct download {
    const struct notifier *notifier;
    const char *what;
    const char *name;
    bool announced;
};

static bool load_library(enum debuginfod_kind kind, struct library *out)
{
    /* It is never unloaded, so later calls are cheap. */
    void *handle = dlopen("libdebuginfod.so.1", RTLD_NOW | RTLD_NODELETE);

    if (!handle)
        return false;
    *out = (struct library){
        .begin = dlsym(handle, "debuginfod_begin"),
        .end = dlsym(handle, "debuginfod_end"),
        .find = dlsym(handle, kind == DEBUGINFOD_EXECUTABLE ? "debuginfod_find_executable"
                                                            : "debuginfod_find_debuginfo"),
        .set_progressfn = dlsym(handle, "debuginfod_set_progressfn"),
        .set_user_data = dlsym(handle, "debuginfod_set_user_data"),
        .get_user_data = dlsym(handle, "debuginfod_get_user_data"),
    };
    dlclose(handle);
    return out->begin && out->end && out->find && out->set_progressfn && out->set_user_data &&
           out->get_user_data;
}

/* Called only when a server is asked, so a file that is in the cache goes unmentioned. */
static int announce(debuginfod_client *client, long done, long total)
{
    struct library library;

    (void)done;
    (void)total;
    if (!load_library(DEBUGINFOD_DEBUG_FILE, &library))
        return 0;

    struct download *download = library.get_user_data(client);
    if (!download->announced)
        notify(download->notifier, "asking debuginfod for %s%s", download->what, download->name);
    download->announced = true;
    return 0;
}

char *debuginfod_fetch(enum debuginfod_kind kind, const char *build_id, const char *name,
                       const struct notifier *notifier)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    struct library library;

    if (!urls || !urls[strspn(urls, " ")])
        return NULL;
    if (!load_library(kind, &library)) {
        notify(notifier, "cannot ask debuginfod about %s: install libdebuginfod1", name);
        return NULL;
    }

    debuginfod_client *client = library.begin();
    if (!client)
        return NULL;

    const char *what = kind == DEBUGINFOD_DEBUG_FILE ? "the debug file of " : "";
    struct download download = {notifier, what, name};
    char *path = NULL;
    library.set_user_data(client, &download);
    library.set_progressfn(client, announce);
    AUTO_CLOSE int fd = library.find(client, (const unsigned char *)build_id, 0, &path);
    library.end(client);

    if (fd < 0 && fd != -ENOENT)
        notify(notifier, "cannot download %s%s: %s", what, name, strerror(-fd));
    return fd >= 0 ? path : NULL;
}
