#include "layout/sharing.h"

/* A thread's role in a field rests on this many samples, and on this many times another's. */
#define MIN_SAMPLES 10
#define MIN_RATIO 10
#define MAX_ROLES 256

/* What one thread does to one piece. */
struct role {
    const struct use *use; /* one that was sampled at the piece, if any was */
    struct piece piece;
    uint64_t samples, writes; /* of the patterns that it is in */
    uint64_t own_samples;
    bool is_shared; /* it is atomic or volatile, so meant for several threads */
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

    return COMPARE(b->writes, a->writes) ?: COMPARE(b->samples, a->samples) ?: COMPARE(a->use, b->use) ?: COMPARE(a->piece.member, b->piece.member) ?: COMPARE(a->piece.offset, b->piece.offset);
}

static void add_touch(struct role *role, const struct usage *usage, const struct use *use,
                      const struct touch *touch)
{
    const struct member *member = &usage->structure->members[touch->piece.member];
    const struct hit *hit = use->hit;

    if (touch == &usage->touches.items[use->first_touch]) {
        role->use = role->own_samples ? role->use : use;
        role->own_samples += hit->samples;
    }
    role->samples += hit->samples;
    role->writes += touch->writes ? hit->samples : 0;
    role->is_shared |= touch->is_atomic || member->is_atomic || member->is_volatile;
    role->first_ns = MIN(role->first_ns, hit->first_ns);
    role->last_ns = MAX(role->last_ns, hit->last_ns);
}

/* A read that hits the cache gets few samples of its own, so every access of a pattern counts. */
static struct roles find_roles(const struct usage *usage)
{
    SCOPED(map_free) struct map known = {0};
    struct roles roles = {0};

    vector_for_each (use, &usage->uses) {
        for (uint32_t i = 0; i < use->touch_count; i++) {
            const struct touch *touch = &usage->touches.items[use->first_touch + i];
            struct map_entry *entry = map_insert(&known, key_of(touch->piece, use->hit));

            if (!entry->number || !roles.list.items) {
                vector_push(&roles.list, (struct role){use, touch->piece, .first_ns = INT64_MAX,
                                                       .last_ns = INT64_MIN});
                entry->number = roles.list.count;
            }
            add_touch(&roles.list.items[entry->number - 1], usage, use, touch);
        }
    }
    vector_for_each (role, &roles.list)
        map_insert(&roles.writes, key_of(role->piece, role->use->hit))->number = role->writes;
    vector_sort(&roles.list, compare_roles);
    roles.list.count = MIN(roles.list.count, MAX_ROLES);
    return roles;
}

/* Whether the thread of `other` hardly writes what `role` has `samples` in. */
static bool keeps_off(const struct roles *roles, const struct role *other, const struct role *role,
                      uint64_t samples)
{
    const struct map_entry *entry = map_find(&roles->writes, key_of(role->piece, other->use->hit));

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

static bool are_siblings(const struct role *a, const struct role *b)
{
    return a->use->hit->process == b->use->hit->process && a->use->hit->tid != b->use->hit->tid;
}

/* Whether one thread writes `a` while another writes `b`, or else uses it. */
static bool are_rivals(const struct roles *roles, const struct role *a, const struct role *b,
                       bool both_written)
{
    if (!a->writes || same_piece(a->piece, b->piece))
        return false;
    if (!a->use->hit->process)
        return a->is_shared && b->is_shared && (b->writes || !both_written);
    return are_siblings(a, b) && keeps_off(roles, b, a, a->writes) &&
           keeps_off(roles, a, b, both_written ? b->writes : b->samples);
}

/* A plain write beside a read is too often to another object to be reported. */
static bool contend(const struct role *a, const struct role *b, bool both_written)
{
    return a->use->hit->process && MIN(a->own_samples, b->own_samples) >= MIN_SAMPLES &&
           (both_written || a->is_shared) && overlap(a, b);
}

static void add_pairs(const struct roles *roles, bool contending, bool both_written,
                      rivalry_list *out)
{
    vector_for_each (a, &roles->list) {
        vector_for_each (b, &roles->list) {
            if (out->count < MAX_RIVALRIES && are_rivals(roles, a, b, both_written) &&
                contend(a, b, both_written) == contending && !is_listed(out, a->piece, b->piece))
                vector_push(out,
                            (struct rivalry){
                                {a->piece, b->piece, contending}, a->use, b->use, both_written});
        }
    }
}

rivalry_list rivalries_find(const struct usage *usage)
{
    SCOPED(roles_free) struct roles roles = find_roles(usage);
    rivalry_list list = {0};

    for (int contending = 1; contending >= 0 && !usage->structure->is_union; contending--) {
        add_pairs(&roles, contending, true, &list);
        add_pairs(&roles, contending, false, &list);
    }
    return list;
}

/* Whether it is a counter or the like, of which several can be in one line. */
static bool can_have_neighbours(const struct structure *structure, const struct role *role)
{
    const struct member *member = &structure->members[role->piece.member];

    if (structure->size < CACHE_LINE && (role->is_shared || structure->member_count == 1))
        return true;
    return role->is_shared && member->is_array &&
           (!member->nested || member->nested->size < CACHE_LINE);
}

enum sharing_doubt sharing_doubt_of(const struct usage *usage)
{
    SCOPED(roles_free) struct roles roles = find_roles(usage);

    vector_for_each (a, &roles.list) {
        if (!a->use->hit->process)
            return DOUBT_NO_THREADS;
        if (a->writes < MIN_SAMPLES || !can_have_neighbours(usage->structure, a))
            continue;
        vector_for_each (b, &roles.list)
            if (b->writes >= MIN_SAMPLES && same_piece(a->piece, b->piece) && are_siblings(a, b))
                return DOUBT_NEIGHBOURS;
    }
    return DOUBT_NONE;
}
