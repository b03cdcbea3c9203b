/* jit map|dump|silent [fork]: runs generated code at one fixed address, first as "jitted first" and
 * then as "jitted second". It says so in /tmp/perf-PID.map, in ./jit-PID.dump, or not at all. With
 * "fork", a grandchild runs the first code, once the second has been announced. */
#include "spin.h"

#include <elf.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define CODE_ADDRESS UINT64_C(0x10000000000)

enum {
    PAGE = 4096
};

/* push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
static const uint8_t count_down[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff,
                                     0xcf, 0x75, 0xfb, 0x5d, 0xc3};

/* The layouts are those of Linux's tools/perf/Documentation/jitdump-specification.txt. */
struct dump_header {
    uint32_t magic, version, size, machine, padding, pid;
    uint64_t time_ns, flags;
};

struct dump_code_load {
    uint32_t kind, size;
    uint64_t time_ns;
    uint32_t pid, tid;
    uint64_t runtime_address, code_address, code_size, index;
};

static FILE *create(const char *path_format)
{
    char path[64];
    snprintf(path, sizeof(path), path_format, getpid());
    FILE *file = fopen(path, "w+");
    REQUIRE(file);
    return file;
}

static FILE *create_dump(void)
{
    FILE *dump = create("jit-%d.dump");
    struct dump_header header = {
        .magic = 0x4a695444,
        .version = 1,
        .size = sizeof(header),
        .machine = EM_X86_64,
        .pid = getpid(),
        .time_ns = clock_ns(CLOCK_MONOTONIC),
    };
    fwrite(&header, sizeof(header), 1, dump);
    fflush(dump);
    /* This mapping is how a profiler learns of the file. */
    REQUIRE(mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) != MAP_FAILED);
    return dump;
}

static void add_to_dump(FILE *dump, const char *name, uint64_t index)
{
    struct dump_code_load load = {
        .size = sizeof(load) + strlen(name) + 1 + sizeof(count_down),
        .time_ns = clock_ns(CLOCK_MONOTONIC),
        .pid = getpid(),
        .tid = getpid(),
        .runtime_address = CODE_ADDRESS,
        .code_address = CODE_ADDRESS,
        .code_size = sizeof(count_down),
        .index = index,
    };
    fwrite(&load, sizeof(load), 1, dump);
    fwrite(name, strlen(name) + 1, 1, dump);
    fwrite(count_down, sizeof(count_down), 1, dump);
    fflush(dump);
}

/* A map has no times, so the code rests on both sides of the change. */
static void add_to_map(FILE *map, const char *name)
{
    nap(200);
    fprintf(map, "%lx %zx %s\n", CODE_ADDRESS, sizeof(count_down), name);
    fflush(map);
    nap(200);
}

static void announce(FILE *map, FILE *dump, const char *name, uint64_t index)
{
    if (map)
        add_to_map(map, name);
    if (dump)
        add_to_dump(dump, name, index);
}

INLINE void run_code(void)
{
    for (int64_t deadline = deadline_after(200); before(deadline);)
        ((void (*)(long))CODE_ADDRESS)(20000000);
}

FRAME void run_first(void)
{
    run_code();
}

FRAME void run_second(void)
{
    run_code();
}

/* Returns the pipe whose closing lets it run. */
INLINE int fork_grandchild(void)
{
    int gate[2];
    char nothing;

    REQUIRE(pipe(gate) == 0);
    if (fork() == 0) {
        close(gate[1]);
        if (fork() == 0 && read(gate[0], &nothing, 1) == 0)
            run_first();
        wait(NULL);
        _exit(0);
    }
    return gate[1];
}

int main(int argc, char **argv)
{
    REQUIRE(argc >= 2);
    FILE *map = strcmp(argv[1], "map") == 0 ? create("/tmp/perf-%d.map") : NULL;
    FILE *dump = strcmp(argv[1], "dump") == 0 ? create_dump() : NULL;
    void *code = mmap((void *)CODE_ADDRESS, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    REQUIRE(code != MAP_FAILED);
    memcpy(code, count_down, sizeof(count_down));

    announce(map, dump, "jitted first", 0);
    int gate = argc > 2 ? fork_grandchild() : -1;
    if (gate < 0)
        run_first();
    announce(map, dump, "jitted second", 1);
    if (gate >= 0)
        close(gate);
    run_second();
    wait(NULL);
    return 0;
}
