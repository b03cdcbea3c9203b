/* The BPF program, loaded, and the ring that it fills. */
#pragma once

#include "base/error.h"
#include "process/raw_sample.h"
#include "unwind/unwinder.h"

struct bpf_sampler;

/* Loads a program for each event whose bit is set in `events`. They share one ring. */
MUST_CHECK struct error *bpf_sampler_new(uint32_t events, size_t cpu_count,
                                         struct bpf_sampler **out);
void bpf_sampler_free(struct bpf_sampler *sampler);
DEFINE_AUTO(bpf_sampler, bpf_sampler_free);

/* For PERF_EVENT_IOC_SET_BPF. */
int bpf_sampler_program_fd(const struct bpf_sampler *sampler, size_t event);
/* poll() on it ends when the ring is filling up. */
int bpf_sampler_ring_fd(const struct bpf_sampler *sampler);

/* Takes a sample, and says how its walk went. Returning false ends the drain. */
typedef bool bpf_sample_handler(void *context, const struct raw_sample *sample,
                                struct unwind_result *walk);

/* Hands over what is in the ring. False if the handler ended that early. */
bool bpf_sampler_drain(struct bpf_sampler *sampler, bpf_sample_handler *handler, void *context);

/* How many samples have found the ring full, in all. */
uint64_t bpf_sampler_lost(const struct bpf_sampler *sampler);
