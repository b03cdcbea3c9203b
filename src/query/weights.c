#include "query/weights.h"

struct adder {
    struct sink sink;
    struct stack_weights *weights;
};

static struct error *add_samples(struct sink *sink, const struct sample *samples, size_t count)
{
    struct stack_weights *weights = container_of(sink, struct adder, sink)->weights;

    vector_extend_to(&weights->self, weights->catalog->stacks.count);
    for (size_t i = 0; i < count; i++)
        weights->self.items[samples[i].stack] += samples[i].weight;
    return NULL;
}

struct error *stack_weights_collect(struct query *query, unsigned needs, struct stack_weights *out)
{
    struct adder adder = {{add_samples}, out};

    out->catalog = query_catalog(query);
    TRY(query_scan(query, needs, &adder.sink));

    size_t count = out->catalog->stacks.count;
    vector_extend_to(&out->self, count);
    vector_extend_to(&out->total, count);
    /* Children come after their parents, so going backwards finishes each before it is used. */
    for (stack_id stack = count - 1; stack; stack--) {
        out->total.items[stack] += out->self.items[stack];
        out->total.items[catalog_stack(out->catalog, stack).parent] += out->total.items[stack];
    }
    return NULL;
}

void stack_weights_free(struct stack_weights *weights)
{
    vector_free(&weights->self);
    vector_free(&weights->total);
}

stack_id *stack_weights_find_innermost(const struct stack_weights *weights, string_id function)
{
    stack_id *innermost = xcalloc(weights->total.count, sizeof(*innermost));

    for (stack_id stack = 1; stack < weights->total.count; stack++) {
        struct stack node = catalog_stack(weights->catalog, stack);
        bool inside = catalog_frame(weights->catalog, node.frame).function == function;

        innermost[stack] = inside ? stack : innermost[node.parent];
    }
    return innermost;
}
