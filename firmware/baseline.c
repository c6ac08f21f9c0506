/* The baseline that all pixels of an event have in common: a level, and at most one step.
 *
 * DRS4 cells that were read out milliseconds ago sit higher than the others. All chips were read
 * at once, so the step comes at the same sample everywhere, give or take three, and the mean of
 * the probes shows it although the sky hides it in any one trace. */
#include "image.h"
#include "portable.h"

enum {
    MIN_QUIET_PROBES = 16, /* fewer are left only when a light pulser or lightning fires */
    EDGE_NEAR = 2,         /* a step's two sides: from this far off it ... */
    EDGE_FAR = 6,          /* ... to this far */
    END_SAMPLES = 16,
    LEVEL_FROM = 12 - FF_FIRST_SAMPLE, /* after the ringing of the first samples ... */
    LEVEL_TO = 40 - FF_FIRST_SAMPLE,   /* ... and before the shower */
    MIN_STEP = FF_MV(2),
};

static int32_t magnitude(int32_t x) { return x < 0 ? -x : x; }
static int smaller(int a, int b) { return a < b ? a : b; }

/* `running[i]` is the sum of all probes over the samples before i. */
static double mean(const int32_t *running, int from, int to)
{
    return (double)(running[to] - running[from]) / (to - from);
}

static int32_t edge(const int32_t *running, int at)
{
    return (running[at + EDGE_FAR] - running[at + EDGE_NEAR]) -
           (running[at - EDGE_NEAR] - running[at - EDGE_FAR]);
}

static int sharpest_edge(const int32_t *running)
{
    int best = LEVEL_FROM + EDGE_FAR;
    for (int at = best + 1; at + EDGE_FAR <= FF_TRACE; at++)
        if (magnitude(edge(running, at)) > magnitude(edge(running, best))) best = at;
    return best;
}

/* The faint light around a shower makes an edge too, but decays. A step is both sharp and still
 * there at the end of the trace, so the lesser of these two measures counts. */
static double step_height(const int32_t *running, int at)
{
    const double sharp = (double)edge(running, at) / (EDGE_FAR - EDGE_NEAR);
    const int before = smaller(END_SAMPLES, at - EDGE_NEAR - LEVEL_FROM);
    const int after = smaller(END_SAMPLES, FF_TRACE - at - EDGE_NEAR);
    const double lasting = mean(running, FF_TRACE - after, FF_TRACE) -
                           mean(running, LEVEL_FROM, LEVEL_FROM + before);
    if (sharp * lasting <= 0) return 0;
    return ff_abs(sharp) < ff_abs(lasting) ? sharp : lasting;
}

int16_t ff_find_baseline(ff_image *image)
{
    ff_trace sum;
    const int probes = image->chain->kernels->probe(image, &sum);
    const double scale = probes < MIN_QUIET_PROBES ? 0 : (double)FF_UNITS_PER_COUNT / probes;
    int32_t running[FF_TRACE + 1] = {0};
    for (int i = 0; i < FF_TRACE; i++) running[i + 1] = running[i] + sum.at[i];

    const int at = sharpest_edge(running);
    double step = scale * step_height(running, at);
    if (ff_abs(step) < MIN_STEP) step = 0;
    const double past_step = (double)(LEVEL_TO - smaller(at, LEVEL_TO)) / (LEVEL_TO - LEVEL_FROM);
    const double level = scale * mean(running, LEVEL_FROM, LEVEL_TO) - step * past_step;

    const int16_t before = (int16_t)ff_round(level), after = (int16_t)ff_round(level + step);
    for (int i = 0; i < FF_TRACE; i++) image->baseline.at[i] = i < at ? before : after;
    return (int16_t)smaller(before, after);
}
