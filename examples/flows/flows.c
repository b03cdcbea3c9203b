/* Accounts synthetic packets to their flows, and prints a digest of the result.
 *
 *     flows [MILLIONS_OF_PACKETS]
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "flow.h"

#define FLOWS (1 << 18)
#define BUCKETS (1 << 17)

struct packet {
    uint32_t source, destination;
    uint16_t source_port, destination_port;
    uint16_t length;
    uint8_t tcp_flags;
    uint64_t time_us;
};

static struct flow *buckets[BUCKETS];
static struct flow *pool;
static uint64_t flow_count;

static uint64_t mix(uint64_t value)
{
    value = (value ^ value >> 31) * 0x9e3779b97f4a7c15;
    value = (value ^ value >> 29) * 0xbf58476d1ce4e5b9;
    return value ^ value >> 32;
}

static struct packet receive(uint64_t number)
{
    uint64_t noise = mix(number + 1), endpoints = mix(noise % FLOWS + 1);

    return (struct packet){
        .source = endpoints,
        .destination = endpoints >> 32,
        .source_port = endpoints >> 13,
        .destination_port = 443,
        .length = 40 + (noise >> 32) % 1460,
        .tcp_flags = 1 << (noise >> 61),
        .time_us = number,
    };
}

static struct flow *open_flow(struct flow **bucket, const struct packet *packet)
{
    struct flow *flow = &pool[flow_count];

    *flow = (struct flow){
        .next = *bucket,
        .id = ++flow_count,
        .interface = "eth0",
        .source = packet->source,
        .destination = packet->destination,
        .source_port = packet->source_port,
        .destination_port = packet->destination_port,
        .first_seen_us = packet->time_us,
        .policy = "default",
        .idle_limit_s = 300,
    };
    return *bucket = flow;
}

static struct flow *find_flow(const struct packet *packet)
{
    struct flow **bucket = &buckets[(packet->source ^ packet->destination) % BUCKETS];

    for (struct flow *flow = *bucket; flow; flow = flow->next)
        if (flow->destination_port == packet->destination_port && flow->source == packet->source &&
            flow->source_port == packet->source_port && flow->destination == packet->destination)
            return flow;
    return open_flow(bucket, packet);
}

static void account(struct flow *flow, const struct packet *packet)
{
    flow->packets++;
    flow->bytes += packet->length;
    flow->tcp_flags |= packet->tcp_flags;
    flow->last_seen_us = packet->time_us;
}

static uint64_t digest_of(const struct flow *flow)
{
    return mix(flow->id ^ mix(flow->bytes + flow->packets) ^ mix(flow->last_seen_us) ^
               flow->first_seen_us << 16 ^ flow->tcp_flags << 8 ^ flow->policy[0]);
}

int main(int argc, char **argv)
{
    uint64_t packets = (argc > 1 ? strtod(argv[1], NULL) : 5) * 1e6, digest = 0;

    pool = aligned_alloc(64, FLOWS * sizeof(*pool));
    if (!pool)
        return EXIT_FAILURE;
    for (uint64_t number = 0; number < packets; number++) {
        struct packet packet = receive(number);

        account(find_flow(&packet), &packet);
    }
    for (uint64_t i = 0; i < flow_count; i++)
        digest += digest_of(&pool[i]);
    printf("%" PRIu64 " packets in %" PRIu64 " flows, digest %016" PRIx64 "\n", packets, flow_count,
           digest);
    return EXIT_SUCCESS;
}
