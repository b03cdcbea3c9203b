#include "export/sgx_profile.h"

#include <inttypes.h>

#include "base/map.h"

/* A profile keeps no run-time addresses, and may be of many processes. So each object is given a
 * range of its own, and what is in none is counted at address 0. */
#define RANGE_SIZE ((uint64_t)1 << 40)
#define MAX_OBJECTS (UINT64_MAX / RANGE_SIZE)

struct counter {
    uint64_t address;
    uint64_t weight_ns;
};

struct counting {
    struct sink sink;
    const struct catalog *catalog;
    struct map weights; /* by address */
};

static void counting_free(struct counting *counting)
{
    map_free(&counting->weights);
}

static uint64_t bias_of(object_id object)
{
    return object * RANGE_SIZE;
}

/* The format knows no kernel, so time there goes to the code that entered it. */
static uint64_t address_of(const struct catalog *catalog, stack_id stack)
{
    for (; stack; stack = catalog_stack(catalog, stack).parent) {
        struct frame frame = catalog_frame(catalog, catalog_stack(catalog, stack).frame);
        struct object object = catalog_object(catalog, frame.object);
        uint64_t elf_address = frame_lookup_address(frame);

        if (is_kernel_kind(object.kind))
            continue;

        bool has_file = object.kind == OBJECT_ELF && *catalog_string(catalog, object.path) == '/';
        bool fits = elf_address < RANGE_SIZE && frame.object <= MAX_OBJECTS;
        return has_file && fits ? bias_of(frame.object) + elf_address : 0;
    }
    return 0;
}

static struct error *count_samples(struct sink *sink, const struct sample *samples, size_t count)
{
    struct counting *counting = container_of(sink, struct counting, sink);

    for (size_t i = 0; i < count; i++)
        map_insert(&counting->weights, address_of(counting->catalog, samples[i].stack))->number +=
            samples[i].weight;
    return NULL;
}

static int compare_addresses(const void *left, const void *right)
{
    const struct counter *a = left, *b = right;

    return COMPARE(a->address, b->address);
}

static void write_file_line(const struct catalog *catalog, object_id object, FILE *out)
{
    fprintf(out, "file 0x%" PRIx64 " ", bias_of(object));
    for (const char *at = catalog_string(catalog, catalog_object(catalog, object).path); *at; at++)
        fputc((uint8_t)*at < ' ' || *at == '\x7f' ? '_' : *at, out);
    fputc('\n', out);
}

struct error *export_sgx_profile(struct query *query, FILE *out)
{
    const struct event_info *event = &query_info(query)->events[0];
    SCOPED(counting_free) struct counting counting = {{count_samples}, query_catalog(query)};
    AUTO_VECTOR(struct counter) counters = {0};
    object_id written = 0;

    if (event->unit && strcmp(event->unit, UNIT_NANOSECONDS) != 0)
        return error_with_hint(
            error_new("sgx-profile holds times, and the event %s is not one", event->name),
            "choose another with --event, or use --format folded");

    TRY(query_scan(query, NEED_NO_TASKS, &counting.sink));
    map_for_each (slot, &counting.weights)
        vector_push(&counters, (struct counter){slot->key, slot->number});
    vector_sort(&counters, compare_addresses);
    TRY(query_tick(query, ACTIVITY_WRITING, 0, counters.count));

    vector_for_each (counter, &counters)
        fprintf(out, "counter 0x%" PRIx64 " %" PRIu64 "\n", counter->address, counter->weight_ns);
    vector_for_each (counter, &counters) {
        object_id object = counter->address / RANGE_SIZE;

        if (object != written)
            write_file_line(counting.catalog, written = object, out);
    }
    return NULL;
}
