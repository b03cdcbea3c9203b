/* The machine's own shared libraries, as specimens. */
#pragma once

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>

#include "binary/binary.h"
#include "support/check.h"

static inline int open_library(const char *name)
{
    void *handle = dlopen(name, RTLD_LAZY);
    struct link_map *map;

    require(handle && dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0);
    return open(map->l_name, O_RDONLY | O_CLOEXEC);
}

static inline struct binary *library_binary(const char *name)
{
    AUTO_CLOSE int fd = open_library(name);
    struct binary *binary;

    assert_ok(binary_open_fd(fd, name, BINARY_MAPPED, &binary));
    return binary;
}
