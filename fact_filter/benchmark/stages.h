/* The signal chain and the forests, with a stopwatch on each stage that chain.c names. */
#ifndef FF_STAGES_H
#define FF_STAGES_H

#include "chain.h"
#include "estimate.h"

#define FF_STAGES(X) \
    X(start_cells) X(baseline) X(screening) X(cleaning) X(hillas) X(sky) X(derived) X(forests)

#define FF_STAGE_INDEX(name) FF_STAGE_##name,
enum { FF_STAGES(FF_STAGE_INDEX) FF_N_STAGES };

/* Judge one event as a filter without a source does. Returns NULL, or why that cannot be done. */
const char *ff_time_stages(const ff_chain *, const ff_tables *, const ff_model *,
                           const uint8_t *samples, const uint8_t *start_cells, ff_image *,
                           int64_t spent_ns[FF_N_STAGES], float *score);

#endif
