/* SPDX-License-Identifier: (BSD-2-Clause OR GPL-2.0-only)
 *
 * Has the kernel name one of its own addresses. It is never attached, only run on request. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual BSD/GPL";

__u64 address;
char description[640];

SEC("syscall")
int describe(void *context __attribute__((unused)))
{
    static const char format[] = "%pS";
    __u64 argument = address;

    return bpf_snprintf(description, sizeof(description), format, &argument, sizeof(argument)) < 0;
}
