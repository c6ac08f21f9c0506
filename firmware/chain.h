/* The signal chain: ADC counts in, features out. It keeps no state between events. */
#ifndef FF_CHAIN_H
#define FF_CHAIN_H

#include <stddef.h>
#include <stdint.h>

#include "fact_camera.h"
#include "feature_list.h"

enum { FF_MIN_SAMPLES = 136 };

/* Cleaning levels; a model carries those that it was trained with. The two charges hold up to a
 * noise of `dark_noise_pe`, and rise with the event's noise beyond. 0 keeps them fixed. */
typedef struct {
    float core_pe, boundary_pe, time_limit_samples;
    int32_t min_pixels;
    float dark_noise_pe;
} ff_cleaning;

/* A calibration as it travels: little-endian float32 at any alignment. */
typedef struct {
    uint32_t n_samples;
    const uint8_t *baseline_mv;       /* [pixel][cell] */
    const uint8_t *cell_gain_mv;      /* [pixel][cell] */
    const uint8_t *trigger_offset_mv; /* [pixel][sample] */
    const uint8_t *cell_time_samples; /* [chip][cell] */
    const uint8_t *integral_gain;     /* [pixel], mV x samples per photo-electron */
    const uint8_t *delay_samples;     /* [pixel] */
    const uint8_t *bad_pixels;        /* [pixel], one byte each */
} ff_constants;

/* A calibration as the chain wants it. Read-only once prepared, so threads can share it. */
typedef struct ff_tables ff_tables;
/* Scratch memory of one thread; it holds the last event's image. */
typedef struct ff_image ff_image;
/* The caller allocates both, aligned to 64 bytes. */
extern const size_t ff_tables_bytes, ff_image_bytes;

/* The vector code, built once per instruction set. A cross build has only the baseline one. */
typedef struct ff_kernels ff_kernels;
extern const ff_kernels ff_kernels_baseline, ff_kernels_avx2, ff_kernels_avx512;

typedef struct {
    ff_cleaning cleaning;
    const ff_kernels *kernels;
} ff_chain;

/* Returns NULL, or why the constants cannot be used. */
const char *ff_prepare(ff_tables *, const ff_constants *);

/* `samples` is int16 [pixel][n_samples] and `start_cells` int16 [pixel], both little-endian and
 * at any alignment. `masked` is NULL, or a byte for each pixel: nonzero ones are treated as bad.
 * Returns NULL, or why the event cannot be judged. */
const char *ff_describe(const ff_chain *, const ff_tables *, const uint8_t *samples,
                        const uint8_t *start_cells, const uint8_t *masked, ff_image *,
                        float features[FF_N_FEATURES]);

/* The chips that have no usable pixel, whether they failed in this event, are bad or masked. */
typedef struct {
    uint64_t boards; /* bit b is set if board b has such a chip */
    uint16_t pixels; /* in those chips */
} ff_holes;

enum { FF_IN_IMAGE, FF_FIRST_RING, FF_SECOND_RING, FF_AT_CENTROID };

typedef struct {
    uint16_t chid;
    uint8_t ring; /* FF_IN_IMAGE and so on: the centroid of islands may lie outside both rings */
    float charge_pe, arrival_samples;
} ff_pixel;

/* These two ask about the last event of ff_describe. */
ff_holes ff_find_holes(const ff_image *);
/* Whether an image with this centroid may be what such a chip has left of a wider one. */
bool ff_is_beside_hole(ff_image *, float x_mm, float y_mm);
/* The pixels that the image's features come from, in the order of `ring`. None without an image. */
int ff_list_pixels(const ff_image *, ff_pixel pixels[FF_PIXELS]);

/* The features again, from such a list of distinct pixels and the event's `noise_pe`. Those of the
 * pixels outside the image are NaN. */
void ff_describe_pixels(const ff_pixel *, int count, float noise_pe, ff_image *,
                        float features[FF_N_FEATURES]);

#endif
