#include "layout/annotated_fields.h"

#include "base/map.h"
#include "layout/attribution.h"

static void add_to_listing(struct catalog *catalog, struct attributor *attributor,
                           struct listing *listing)
{
    vector_for_each (listed, &listing->instructions) {
        struct attribution result = attribute(attributor, listed->address, SKID_NONE);

        if (result.outcome == OUTCOME_FIELD) {
            AUTO_FREE char *field = xasprintf("%s.%s", result.structure->name, result.path);

            listed->field = catalog_add_string(catalog, field);
        }
    }
}

static void add_to_object(struct query *query, struct annotation *annotation, object_id object)
{
    const struct object_files *files = object_cache_get(query_objects(query), object);
    AUTO(attributor) struct attributor *attributor = NULL;

    if (!files->binary || !succeeded(attributor_open(files->binary, files->debug_file,
                                                     &query_options(query)->search, &attributor)))
        return;
    vector_for_each (listing, &annotation->listings) {
        if (listing->object == object && !listing->problem)
            add_to_listing(query_catalog(query), attributor, listing);
    }
}

void annotation_add_fields(struct query *query, struct annotation *annotation)
{
    SCOPED(map_free) struct map done = {0};

    vector_for_each (listing, &annotation->listings) {
        if (!listing->problem && !map_insert(&done, listing->object)->number++)
            add_to_object(query, annotation, listing->object);
    }
}
