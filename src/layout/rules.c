#include "layout/rules.h"

#include "query/spelling.h"

#define MAX_NESTING 256
#define BIT(index) ((uint64_t)1 << (index))

static struct error *contradiction(const struct constraint *constraint, struct error *error)
{
    return error_with_hint(error_wrap(error, "constraint '%s' cannot be met", constraint->text),
                           "change or remove it, or the constraint that it contradicts");
}

/* The members of an anonymous struct or union stand for the whole of it. */
/* NOLINTNEXTLINE(misc-no-recursion): bounded by `depth` */
static bool has_name(const struct member *member, struct suggestion *name, int depth)
{
    if (member->is_anonymous && member->nested && depth < MAX_NESTING)
        for (size_t i = 0; i < member->nested->member_count; i++)
            if (has_name(&member->nested->members[i], name, depth + 1))
                return true;
    suggestion_offer(name, member->name);
    return strcmp(member->name, name->typed) == 0;
}

static struct error *find_member(const struct structure *structure,
                                 const struct constraint *constraint, const char *name,
                                 uint32_t *out)
{
    struct suggestion suggestion = {.typed = name};

    for (*out = 0; *out < structure->member_count; ++*out)
        if (has_name(&structure->members[*out], &suggestion, 0))
            return NULL;

    struct error *error =
        error_new("constraint '%s': %s has no field '%s'", constraint->text, structure->name, name);
    if (suggestion.best && *suggestion.best)
        return error_with_hint(error, "did you mean '%s'?", suggestion.best);
    return error_with_hint(error, "'perch layout --struct %s' lists its fields", structure->name);
}

static uint32_t find_group(const struct rules *rules, uint32_t number)
{
    for (uint32_t i = 0; i < rules->groups.count; i++)
        if (rules->groups.items[i].number == number)
            return i;
    return NO_RULE;
}

static struct error *add_group(struct rules *rules, const struct constraint *constraint)
{
    const struct structure *structure = rules->shape->structure;
    uint32_t first, last, group = find_group(rules, constraint->number);

    TRY(find_member(structure, constraint, constraint->first, &first));
    TRY(find_member(structure, constraint, constraint->last, &last));
    if (first > last)
        return error_with_hint(error_new("constraint '%s': %s is declared after %s",
                                         constraint->text, constraint->first, constraint->last),
                               "write group(%s-%s)", constraint->last, constraint->first);
    if (group == NO_RULE) {
        if (rules->groups.count == MAX_GROUPS)
            return error_with_hint(
                error_new("%s has more than %d groups", structure->name, MAX_GROUPS),
                "join some of them");
        group = rules->groups.count;
        vector_push(&rules->groups, (struct group){constraint->number});
    }
    for (uint32_t member = first; member <= last; member++) {
        struct block_rule *rule = &rules->blocks[shape_block_of(rules->shape, member)];

        if (rule->group != NO_RULE && rule->group != group)
            return contradiction(
                constraint,
                error_new("%s%s is in group %u already", structure->members[member].name,
                          structure->members[member].is_bit_field ? "'s run of bit-fields" : "",
                          rules->groups.items[rule->group].number));
        rules->groups.items[group].size += rule->group == NO_RULE;
        rule->group = group;
    }
    return NULL;
}

static struct error *add_before(struct rules *rules, const struct constraint *constraint)
{
    uint32_t early = find_group(rules, constraint->number);
    uint32_t late = find_group(rules, constraint->later);

    if (early == NO_RULE || late == NO_RULE) {
        uint32_t number = early == NO_RULE ? constraint->number : constraint->later;

        return error_with_hint(
            error_new("constraint '%s': no field is in group %u", constraint->text, number),
            "add --constraint '%s::group(FIELD)=%u'", constraint->structure, number);
    }

    uint64_t previous = rules->groups.items[early].previous | BIT(early);
    if (previous & BIT(late))
        return contradiction(constraint,
                             error_new("group %u would come before itself", constraint->later));
    for (uint32_t i = 0; i < rules->groups.count; i++)
        if (i == late || rules->groups.items[i].previous & BIT(late))
            rules->groups.items[i].previous |= previous;
    return NULL;
}

/* The block that must cover any of `count` indexes from `index`, or NO_RULE. */
static uint32_t occupant(const struct rules *rules, uint32_t index, uint32_t count)
{
    for (uint32_t b = 0; b < rules->shape->blocks.count; b++) {
        uint32_t start = rules->blocks[b].index;

        if (start != NO_RULE && start < index + count &&
            index < start + rules->shape->blocks.items[b].count)
            return b;
    }
    return NO_RULE;
}

static struct error *add_fixed(struct rules *rules, const struct constraint *constraint)
{
    const struct shape *shape = rules->shape;
    const struct structure *structure = shape->structure;
    uint32_t member;

    TRY(find_member(structure, constraint, constraint->first, &member));

    uint32_t b = shape_block_of(shape, member);
    struct member_block block = shape->blocks.items[b];
    uint32_t within = member - block.first, index = constraint->number - within;
    if (constraint->number >= structure->member_count)
        return contradiction(constraint,
                             error_new("the last index is %zu", structure->member_count - 1));
    if (constraint->number < within || index + block.count > structure->member_count)
        return contradiction(constraint, error_new("its run of bit-fields would not fit there"));
    if (rules->blocks[b].index == index)
        return NULL;
    if (rules->blocks[b].index != NO_RULE)
        return contradiction(constraint, error_new("%s must be at index %u", constraint->first,
                                                   rules->blocks[b].index + within));

    uint32_t other = occupant(rules, index, block.count);
    if (other != NO_RULE)
        return contradiction(constraint,
                             error_new("%s must be at index %u",
                                       structure->members[shape->blocks.items[other].first].name,
                                       rules->blocks[other].index));
    rules->blocks[b].index = index;
    return NULL;
}

static void keep_header_first(struct rules *rules)
{
    const struct structure *structure = rules->shape->structure;
    const struct member *first = structure->members;

    if (structure->is_cpp || !structure->member_count || !first->nested ||
        first->nested->size != member_size(first))
        return;
    if (rules->blocks[0].index == NO_RULE && rules->blocks[0].group == NO_RULE &&
        occupant(rules, 0, 1) == NO_RULE)
        rules->blocks[0].index = 0;
}

struct error *rules_build(const struct shape *shape, const struct constraint *constraints,
                          size_t count, struct rules *out)
{
    out->shape = shape;
    out->blocks = xcalloc(shape->blocks.count + 1, sizeof(*out->blocks));
    for (uint32_t b = 0; b < shape->blocks.count; b++) {
        bool is_free = b >= shape->first_free && b < shape->end_free;

        out->blocks[b] =
            (struct block_rule){NO_RULE, is_free ? NO_RULE : shape->blocks.items[b].first};
    }

    /* Groups may be ordered before they are filled, so those constraints are taken last. */
    for (size_t i = 0; i < 2 * count; i++) {
        const struct constraint *constraint = &constraints[i < count ? i : i - count];

        if ((constraint->kind == CONSTRAINT_BEFORE) != (i >= count) ||
            !names_structure(constraint->structure, shape->structure->name))
            continue;
        out->from_user = true;
        TRY((constraint->kind == CONSTRAINT_GROUP   ? add_group
             : constraint->kind == CONSTRAINT_FIXED ? add_fixed
                                                    : add_before)(out, constraint));
    }
    keep_header_first(out);
    for (uint32_t index = 0; index < shape->structure->member_count; index++) {
        uint32_t b = occupant(out, index, 1);

        if (b != NO_RULE && out->blocks[b].index == index)
            vector_push(&out->fixed, b);
    }
    return NULL;
}

void rules_free(struct rules *rules)
{
    free(rules->blocks);
    vector_free(&rules->groups);
    vector_free(&rules->fixed);
}

/* Each group goes where its first block is, preceded by those that must come before it. */
static void gather_groups(const struct rules *rules, const uint32_t *order, uint32_t *out)
{
    size_t count = rules->shape->blocks.count;
    uint64_t done = 0;

    for (size_t i = 0; i < count; i++) {
        uint32_t wanted = rules->blocks[order[i]].group;

        if (wanted == NO_RULE)
            *out++ = order[i];
        while (wanted != NO_RULE && !(done & BIT(wanted))) {
            uint32_t group = wanted;

            while (rules->groups.items[group].previous & ~done)
                group = __builtin_ctzll(rules->groups.items[group].previous & ~done);
            for (size_t j = i; j < count; j++)
                if (rules->blocks[order[j]].group == group)
                    *out++ = order[j];
            done |= BIT(group);
        }
    }
}

void rules_enforce(const struct rules *rules, uint32_t *order, uint32_t *scratch)
{
    const struct shape *shape = rules->shape;
    size_t count = shape->blocks.count, next_free = 0, next_fixed = 0;

    if (!rules->groups.count && !rules->fixed.count)
        return;
    gather_groups(rules, order, scratch);
    for (uint32_t i = 0, index = 0; i < count; i++) {
        while (next_free < count && rules->blocks[scratch[next_free]].index != NO_RULE)
            next_free++;

        bool is_due =
            next_fixed < rules->fixed.count &&
            (next_free == count || rules->blocks[rules->fixed.items[next_fixed]].index <
                                       index + shape->blocks.items[scratch[next_free]].count);
        order[i] = is_due ? rules->fixed.items[next_fixed++] : scratch[next_free++];
        index += shape->blocks.items[order[i]].count;
    }
}

uint64_t rules_distance(const struct rules *rules, const uint32_t *order)
{
    uint32_t latest[MAX_GROUPS] = {0}, index = 0;
    uint64_t begun = 0, distance = 0;

    if (!rules->from_user && !rules->fixed.count)
        return 0;
    for (uint32_t i = 0; i < rules->shape->blocks.count; i++) {
        struct block_rule rule = rules->blocks[order[i]];

        if (rule.index != NO_RULE)
            distance += MAX(rule.index, index) - MIN(rule.index, index);
        index += rules->shape->blocks.items[order[i]].count;
        if (rule.group == NO_RULE)
            continue;
        if (begun & BIT(rule.group))
            distance += i - latest[rule.group] - 1;
        distance += __builtin_popcountll(rules->groups.items[rule.group].previous & ~begun);
        begun |= BIT(rule.group);
        latest[rule.group] = i;
    }
    return distance;
}
