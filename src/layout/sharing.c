#include "layout/sharing.h"

/* A thread's role in a field rests on this many samples, and on this many times another's. */
#define MIN_SAMPLES 10
#define MIN_RATIO 10
#define MAX_ROLES 256

/* What one thread does to one piece. */
struct role {
    const struct use *use;
    uint64_t samples, writes;
    int64_t first_ns, last_ns;
};

struct roles {
    VECTOR(struct role) list;
    struct map writes; /* samples, by key_of() */
};

static void roles_free(struct roles *roles)
{
    vector_free(&roles->list);
    map_free(&roles->writes);
}

static uint64_t key_of(struct piece piece, const struct hit *hit)
{
    return hash_word(hash_word(piece.member, piece.offset << 32),
                     (uint64_t)hit->process << 32 | hit->tid);
}

static int compare_roles(const void *left, const void *right)
{
    const struct role *a = left, *b = right;

    return COMPARE(b->writes, a->writes) ?: COMPARE(b->samples, a->samples) ?: COMPARE(a->use, b->use);
}

static struct roles find_roles(const struct usage *usage)
{
    SCOPED(map_free) struct map known = {0};
    struct roles roles = {0};

    vector_for_each (use, &usage->uses) {
        const struct hit *hit = use->hit;
        if (!hit->process)
            continue;

        uint64_t key = key_of(use->piece, hit), writes = use->writes ? hit->samples : 0;
        struct map_entry *entry = map_insert(&known, key);
        if (!entry->number || !roles.list.items) {
            vector_push(&roles.list,
                        (struct role){use, .first_ns = INT64_MAX, .last_ns = INT64_MIN});
            entry->number = roles.list.count;
        }

        struct role *role = &roles.list.items[entry->number - 1];
        role->samples += hit->samples;
        role->writes += writes;
        role->first_ns = MIN(role->first_ns, hit->first_ns);
        role->last_ns = MAX(role->last_ns, hit->last_ns);
        map_insert(&roles.writes, key)->number += writes;
    }
    vector_sort(&roles.list, compare_roles);
    roles.list.count = MIN(roles.list.count, MAX_ROLES);
    return roles;
}

/* Whether the thread of `other` hardly writes what `role` has `samples` in. */
static bool keeps_off(const struct roles *roles, const struct role *other, const struct role *role,
                      uint64_t samples)
{
    const struct map_entry *entry =
        map_find(&roles->writes, key_of(role->use->piece, other->use->hit));

    return samples >= MIN_SAMPLES && (!entry || entry->number <= samples / MIN_RATIO);
}

/* For at least half of the shorter one's time. */
static bool overlap(const struct role *a, const struct role *b)
{
    int64_t first_ns = MAX(a->first_ns, b->first_ns), last_ns = MIN(a->last_ns, b->last_ns);

    return first_ns <= last_ns &&
           last_ns - first_ns >= MIN(a->last_ns - a->first_ns, b->last_ns - b->first_ns) / 2;
}

static bool same_piece(struct piece a, struct piece b)
{
    return a.member == b.member && a.offset < b.offset + b.size && b.offset < a.offset + a.size;
}

static bool is_listed(const rivalry_list *list, struct piece a, struct piece b)
{
    vector_for_each (known, list)
        if ((same_piece(known->rivals.a, a) && same_piece(known->rivals.b, b)) ||
            (same_piece(known->rivals.a, b) && same_piece(known->rivals.b, a)))
            return true;
    return false;
}

static void add_pairs(const struct roles *roles, bool both_written, bool by_time, rivalry_list *out)
{
    vector_for_each (a, &roles->list) {
        vector_for_each (b, &roles->list) {
            struct rivals rivals = {a->use->piece, b->use->piece, both_written};

            if (a->use->hit->process == b->use->hit->process &&
                a->use->hit->tid != b->use->hit->tid && !same_piece(rivals.a, rivals.b) &&
                keeps_off(roles, b, a, a->writes) &&
                keeps_off(roles, a, b, both_written ? b->writes : b->samples) &&
                (!by_time || overlap(a, b)) && out->count < MAX_RIVALRIES &&
                !is_listed(out, rivals.a, rivals.b))
                vector_push(out, (struct rivalry){rivals, a->use, b->use});
        }
    }
}

rivalry_list rivalries_find(const struct usage *usage, bool by_time)
{
    SCOPED(roles_free) struct roles roles = find_roles(usage);
    rivalry_list list = {0};

    if (!usage->structure->is_union) {
        add_pairs(&roles, true, by_time, &list);
        add_pairs(&roles, false, by_time, &list);
    }
    return list;
}
