/* One pass over the chunks of an open recording. */
#pragma once

#include "store/reader.h"

/* Does what source_scan() promises. The `late_names` need not be the recording's own. Fails with
 * E2BIG if the catalog grows too large. */
MUST_CHECK struct error *scan_recording(struct recording *recording,
                                        const struct selection *selection,
                                        struct late_names *late_names, struct catalog *catalog,
                                        struct sink *sink);

/* Gives `sink` the part of a MARK_GAP or MARK_AGED that is selected, if there is one. */
MUST_CHECK struct error *scan_give_span(struct sink *sink, const struct selection *selection,
                                        struct mark mark);

/* Gives `sink` a MARK_ROUNDED if the two differ. */
MUST_CHECK struct error *scan_give_rounding(struct sink *sink, const struct selection *asked,
                                            const struct selection *rounded);
