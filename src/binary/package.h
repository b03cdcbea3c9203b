/* Which distribution package would supply a file's debug information. */
#pragma once

/* The package's name, which the caller frees: "libc6-dbg", "redis-tools-dbgsym". NULL if no
 * installed package owns `path`. `root_fd` is a sysroot or OWN_ROOT. */
char *debug_package_for(int root_fd, const char *path);

/* The same for several files, with one listing of what is installed. */
struct packages *packages_list(int root_fd);
char *packages_find_debug(struct packages *packages, const char *path);
void packages_free(struct packages *packages);
