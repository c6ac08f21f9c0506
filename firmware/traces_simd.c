/* Everything that touches samples, in integer vectors. One source for every instruction set. */
#include "image.h"
#include "pulse_simd.h"
#include "tf_vector.h"

enum {
    VECTORS = FF_TRACE / TF_LANES,
    CACHE_LINE = 64,
    /* A probe that spans more holds a pulse of 10 p.e., which no dark sky makes. */
    QUIET_SPAN = FF_MV(100),
    MIN_SPAN_COUNTS = 4,
    /* Out of range: a trace that never comes down, or is bright long before the trigger. */
    MAX_LOWEST = FF_MV(100),
    MAX_EARLY = FF_MV(600),
    BEFORE_ANY_LIGHT = 32 - FF_FIRST_SAMPLE,
    /* How many pixels ahead memory is asked for; the rows are too short for the CPU to guess.
     * Those with AVX-512 can wait for many more cache lines at once. */
    SCREEN_LEAD = TF_VECTOR_BYTES == 64 ? 80 : 12,
    PROBE_LEAD = TF_VECTOR_BYTES == 64 ? 16 : 4,
};

TF_INLINE tf_i16 clamp(tf_i16 v, int16_t low, int16_t high)
{
    return tf_min(tf_max(v, tf_splat(low)), tf_splat(high));
}

TF_INLINE const uint8_t *raw_trace(const ff_image *image, int pixel)
{
    return image->samples + 2 * ((size_t)pixel * image->tables->n_samples + FF_FIRST_SAMPLE);
}

TF_INLINE void prefetch(const void *from, int samples)
{
    for (int byte = 0; byte <= 2 * samples; byte += CACHE_LINE)
        __builtin_prefetch((const char *)from + byte);
}

/* Inline, or GCC finds that a call has no effect and drops it. */
TF_INLINE void prefetch_trace(const ff_image *image, int pixel)
{
    const ff_tables *tables = image->tables;
    const int start = image->start_cell[pixel];
    prefetch(raw_trace(image, pixel), FF_TRACE);
    prefetch(tables->baseline[pixel] + start, FF_TRACE);
    prefetch(tables->gain_excess_q15[pixel] + start, FF_TRACE);
    prefetch(tables->trigger_offset[pixel].at, FF_TRACE - 1);
}

/* A healthy pixel shows the noise of its electronics at least. A rail is constant too. */
TF_INLINE bool are_live(tf_i16 lowest_counts, tf_i16 highest_counts)
{
    /* Healthy pixels in real files have counts just beyond the ADC's range, where it overflows. */
    const tf_i16 beyond = (lowest_counts < 2 * FF_ADC_MIN) | (highest_counts > 2 * FF_ADC_MAX);
    if (tf_any_greater(tf_splat(0), beyond)) return false;
    const tf_i16 least_top = lowest_counts + (MIN_SPAN_COUNTS - 1);
    return tf_any_greater(highest_counts, least_top) || /* one lane nearly always shows it */
           tf_any_greater(tf_splat(tf_reduce_max(highest_counts)), least_top);
}

TF_INLINE bool comes_down(const ff_trace *trace)
{
    for (int v = 0; v < VECTORS; v++)
        if (tf_any_greater(tf_splat(MAX_LOWEST), ((const tf_i16 *)trace->at)[v])) return true;
    return false;
}

static bool calibrate(const ff_image *image, int pixel, ff_trace *trace)
{
    const uint8_t *raw = raw_trace(image, pixel);
    const int16_t *baseline = image->tables->baseline[pixel] + image->start_cell[pixel];
    const int16_t *excess = image->tables->gain_excess_q15[pixel] + image->start_cell[pixel];
    const tf_i16 *offset = (const tf_i16 *)image->tables->trigger_offset[pixel].at;
    tf_i16 *out = (tf_i16 *)trace->at, low = tf_splat(INT16_MAX), high = tf_splat(INT16_MIN);
#pragma GCC unroll 16
    for (int v = 0; v < VECTORS; v++) {
        const int i = v * TF_LANES;
        const tf_i16 counts = tf_load_le(raw + 2 * i);
        low = tf_min(low, counts);
        high = tf_max(high, counts);
        const tf_i16 x = clamp(counts, FF_ADC_MIN, FF_ADC_MAX) * FF_UNITS_PER_COUNT -
                         tf_load(baseline + i) - offset[v];
        out[v] = x + tf_multiply_q15(x, tf_load(excess + i));
    }
    return are_live(low, high) && comes_down(trace);
}

static bool tidy(ff_trace *trace)
{
    /* Light decays slowly, so only a spike or a very bright pulse falls this fast. */
    tf_i16 falls = tf_splat(0);
    for (int v = 0; v < VECTORS; v++) {
        const int16_t *from = trace->at + v * TF_LANES - (v == VECTORS - 1);
        falls |= tf_load(from) - FF_SPIKE_EDGE > tf_load(from + 1);
    }
    if (tf_any_greater(tf_splat(0), falls)) ff_remove_spikes(trace);

    tf_i16 early = tf_splat(0);
    for (int v = 0; v < FF_EARLY_SAMPLES / TF_LANES; v++)
        early = tf_max(early, ((const tf_i16 *)trace->at)[v] & (positions(v) < BEFORE_ANY_LIGHT));
    return !tf_any_greater(early, tf_splat(MAX_EARLY));
}

static void subtract(ff_trace *trace, const ff_trace *baseline)
{
    for (int v = 0; v < VECTORS; v++) ((tf_i16 *)trace->at)[v] -= ((const tf_i16 *)baseline->at)[v];
}

static int32_t deviation(const ff_trace *trace)
{
    int32_t sum = 0;
    for (int i = 0; i < FF_EARLY_SAMPLES; i++) sum += __builtin_abs(trace->at[i]);
    return sum;
}

static int is_quiet(const ff_trace *trace)
{
    const tf_i16 *x = (const tf_i16 *)trace->at;
    tf_i16 low = x[0], high = x[0];
    for (int v = 1; v < VECTORS; v++) {
        low = tf_min(low, x[v]);
        high = tf_max(high, x[v]);
    }
    return tf_reduce_max(high) + tf_reduce_max(-low) <= QUIET_SPAN;
}

static int probe(ff_image *image, ff_trace *sum)
{
    const int16_t most = INT16_MAX / FF_CHIPS; /* counts, about 100 mV: the sum cannot overflow */
    tf_i16 *total = (tf_i16 *)sum->at;
    int quiet = 0;
    *sum = (ff_trace){{0}};
    for (int chip = 0; chip < PROBE_LEAD - 1; chip++) prefetch_trace(image, ff_probe_pixel(chip));
    /* Calibration runs a chip ahead, so that the rest never waits for its stores. */
    for (int chip = -1; chip < FF_CHIPS; chip++) {
        if (chip + PROBE_LEAD < FF_CHIPS) prefetch_trace(image, ff_probe_pixel(chip + PROBE_LEAD));
        if (chip + 1 < FF_CHIPS) {
            const int next = ff_probe_pixel(chip + 1);
            if (!image->unusable[next])
                image->unusable[next] = !calibrate(image, next, &image->probes[chip + 1]);
        }
        if (chip < 0) continue;
        const int pixel = ff_probe_pixel(chip);
        if (image->unusable[pixel]) continue;
        image->unusable[pixel] = !tidy(&image->probes[chip]);
        if (image->unusable[pixel] || !is_quiet(&image->probes[chip])) continue;
        const tf_i16 *x = (const tf_i16 *)image->probes[chip].at;
        for (int v = 0; v < VECTORS; v++) total[v] += clamp((x[v] + 2) >> 2, -most, most);
        quiet++;
    }
    return quiet;
}

/* Samples less their cells' baselines. Counts far out of range wrap around, which does no harm:
 * such a pixel is unusable whether or not it becomes a candidate. */
TF_INLINE tf_i16 above_baseline(const uint8_t *raw, const int16_t *baseline, int i)
{
    typedef uint16_t wrapping __attribute__((vector_size(TF_VECTOR_BYTES)));
    return (tf_i16)((wrapping)tf_load_le(raw + 2 * i) * FF_UNITS_PER_COUNT -
                    (wrapping)tf_load(baseline + i));
}

/* List the pixels that exceed their limit in so many samples from this position on. */
TF_INLINE void list_rising(ff_image *image, const int16_t *limit, int from, int samples)
{
    const size_t stride = 2 * (size_t)image->tables->n_samples;
    const uint8_t *raw = raw_trace(image, 0) + 2 * from;
    const int16_t *ring = image->tables->baseline[0] + from;
    int16_t *listed = image->shower.pixel;
    for (int pixel = 0; pixel < FF_PIXELS; pixel++, raw += stride, ring += FF_RING) {
        if (pixel + SCREEN_LEAD < FF_PIXELS) {
            prefetch(raw + SCREEN_LEAD * stride, samples);
            prefetch(ring + SCREEN_LEAD * FF_RING + image->start_cell[pixel + SCREEN_LEAD], samples);
        }
        const int16_t *cells = ring + image->start_cell[pixel];
        tf_i16 high = above_baseline(raw, cells, 0);
        for (int i = TF_LANES; i < samples; i += TF_LANES)
            high = tf_max(high, above_baseline(raw, cells, i));
        *listed = (int16_t)pixel;
        listed += tf_any_greater(high, tf_splat(limit[pixel]));
    }
    image->shower.count = (int)(listed - image->shower.pixel);
}

/* A sum of 30 samples is at most 30 times the highest. So a core pixel must rise to a thirtieth
 * of the core charge, and finding those that do takes only two of the four arrays. */
static void screen(ff_image *image, int16_t lowest_baseline)
{
    const ff_tables *tables = image->tables;
    const int32_t core_q4 = (int32_t)(image->core_pe * 16);
    int16_t *limit = image->scratch.pixel;
    for (int pixel = 0; pixel < FF_PIXELS; pixel++) {
        int32_t height = (core_q4 * tables->mean_pe_height[pixel] >> 4) + lowest_baseline;
        height = height < 2 * INT16_MAX ? height : 2 * INT16_MAX;
        const int32_t raw = height > 0 ? height * tables->least_inverse_gain_q12[pixel] >> 12
                                       : 2 * height; /* no gain is below a half */
        const int32_t value = raw + tables->least_trigger_offset[pixel] - 2; /* for rounding */
        limit[pixel] = (int16_t)(value < INT16_MAX ? value : INT16_MAX);
    }
    /* Fixed levels stand for FACT-Tools' cleaning, which takes a core at any time. */
    if (image->chain->cleaning.dark_noise_pe == 0)
        list_rising(image, limit, FF_SCREEN_FROM, FF_SCREEN_SAMPLES);
    else
        list_rising(image, limit, FF_IN_TIME_FROM, FF_IN_TIME_SAMPLES);
}

const ff_kernels TF_VARIANT_NAME(ff_kernels) = {
    prefetch_trace, calibrate, tidy, probe, screen, subtract, deviation, find_pulse, find_steepest,
};
