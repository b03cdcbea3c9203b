#include "process/procfs.h"

#include <sys/prctl.h>
#include <sys/sysmacros.h>

#include "process/cgroups.h"
#include "support/check.h"
#include "support/random.h"

#define MAPS_LINE "7f00aa000000-7f00aa003000 r-xp 0001f000 103:0a 4294967297    /a b/c.so (deleted)"

TEST(lines_of_a_maps_file)
{
    struct mapping mapping;

    require(procfs_parse_mapping(MAPS_LINE, &mapping));
    assert_int_equal(mapping.start, 0x7f00aa000000);
    assert_int_equal(mapping.size, 0x3000);
    assert_int_equal(mapping.file_offset, 0x1f000);
    assert_int_equal(mapping.device, makedev(259, 10));
    assert_int_equal(mapping.inode, 4294967297);
    assert_string_equal(mapping.path, "/a b/c.so (deleted)");

    require(procfs_parse_mapping("1000-2000 rwxp 00000000 00:00 0", &mapping));
    assert_string_equal(mapping.path, "");
    require(procfs_parse_mapping("1000-2000 --xs 00000000 00:00 0 ", &mapping));
    assert_string_equal(mapping.path, "");

    assert_false(procfs_parse_mapping("1000-2000 rw-p 00000000 00:00 0 [heap]", &mapping));
    assert_false(procfs_parse_mapping("2000-1000 r-xp 00000000 00:00 0", &mapping));
    assert_false(procfs_parse_mapping("1000-2000 r-xp 00000000", &mapping));
    assert_false(procfs_parse_mapping("", &mapping));
}

static void count_own_code(void *context, const struct mapping *mapping)
{
    *(int *)context += (uintptr_t)count_own_code - mapping->start < mapping->size;
}

TEST(this_process_is_as_it_knows_itself)
{
    static const char name[] = "a\nTgid:\t1\n";
    struct thread_status status;
    char comm[COMM_SIZE];
    int own_code = 0;

    assert_int_equal(prctl(PR_SET_NAME, name), 0);
    require(procfs_comm(getpid(), comm));
    assert_string_equal(comm, name);
    require(procfs_status(getpid(), &status));
    assert_int_equal(status.pid, getpid());
    assert_int_equal(status.inner_pid, getpid());
    assert_int_equal(status.parent_pid, getppid());
    assert_int_equal(status.effective_uid, geteuid());
    assert_true(procfs_mappings(getpid(), count_own_code, &own_code) > 1);
    assert_int_equal(own_code, 1);

    assert_false(procfs_status(INT32_MAX, &status));
    assert_false(procfs_comm(INT32_MAX, comm));
    assert_null(procfs_cgroup(INT32_MAX));
}

#define ID "de0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcd"
#define OUTER_ID "ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff"
#define POD "0a1b2c3d-1111-2222-3333-444455556666"
#define SYSTEMD_POD "0a1b2c3d_1111_2222_3333_444455556666"
#define STATIC_POD "0123456789abcdef0123456789abcdef"

static const struct {
    const char *path, *container, *pod;
} cgroups[] = {
    {"/", "", ""},
    {"/system.slice/podman.service", "", ""},
    {"/user.slice/user@1000.service/vte-spawn-" POD ".scope", "", ""},
    {"/docker/" ID "0", "", ""},
    {"/docker/" ID, ID, ""},
    {"/docker/" OUTER_ID "/docker/" ID, ID, ""},
    {"/system.slice/docker-" ID ".scope", ID, ""},
    {"/default/" ID, ID, ""},
    {"/machine.slice/libpod-" ID ".scope/container", ID, ""},
    {"/machine.slice/machine-libpod_pod_" OUTER_ID ".slice/libpod-" ID ".scope", ID, ""},
    {"/kubepods/burstable/pod" POD, "", POD},
    {"/kubepods/burstable/pod" POD "/" ID, ID, POD},
    {"/kubepods/pod" STATIC_POD "/crio-" ID, ID, STATIC_POD},
    {"/kubepods.slice/kubepods-pod" SYSTEMD_POD ".slice/cri-containerd-" ID ".scope", ID, POD},
    {"/kubepods.slice/kubepods-besteffort-pod" SYSTEMD_POD ".slice/crio-" ID ".scope", ID, POD},
    {"/system.slice/kubepods-burstable-pod" SYSTEMD_POD ".slice:cri-containerd:" ID, ID, POD},
};

TEST(cgroup_paths_of_each_container_runtime)
{
    for (size_t i = 0; i < ARRAY_SIZE(cgroups); i++) {
        struct cgroup_owner owner = cgroup_owner_of(cgroups[i].path);

        assert_string_equal(owner.container, cgroups[i].container);
        assert_string_equal(owner.pod, cgroups[i].pod);
    }
}

TEST(damaged_text_is_survived)
{
    struct random random = {1};

    for (size_t round = 0; round < 10000; round++) {
        AUTO_FREE char *line = xstrdup(MAPS_LINE);
        AUTO_FREE char *path = xstrdup(cgroups[round % ARRAY_SIZE(cgroups)].path);
        struct mapping mapping;

        random_damage(&random, (uint8_t *)line, strlen(line), 2);
        if (procfs_parse_mapping(line, &mapping))
            assert_true(mapping.size && strstr(line, mapping.path));
        random_damage(&random, (uint8_t *)path, strlen(path), 2);
        assert_non_null(strstr(path, cgroup_owner_of(path).container));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_of_a_maps_file),
        cmocka_unit_test(this_process_is_as_it_knows_itself),
        cmocka_unit_test(cgroup_paths_of_each_container_runtime),
        cmocka_unit_test(damaged_text_is_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
