/* The signal chain from end to end. */
#include "image.h"
#include "portable.h"

/* The benchmark defines this, to read a clock. */
#ifndef FF_STAGE_DONE
#define FF_STAGE_DONE(name)
#endif

const size_t ff_tables_bytes = sizeof(ff_tables), ff_image_bytes = sizeof(ff_image);

/* Returns whether all start cells exist. The camera writes -1 where it does not know one. */
static int read_start_cells(ff_image *image, const uint8_t *start_cells)
{
    int16_t lowest = 0, highest = 0;
    for (int pixel = 0; pixel < FF_PIXELS; pixel++) {
        const int16_t cell = ff_load_i16(start_cells + 2 * pixel);
        lowest = cell < lowest ? cell : lowest;
        highest = cell > highest ? cell : highest;
        image->start_cell[pixel] = cell < 0 ? 0 : cell;
    }
    return lowest >= -1 && highest < FF_CELLS;
}

const char *ff_describe(const ff_chain *chain, const ff_tables *tables, const uint8_t *samples,
                        const uint8_t *start_cells, ff_image *image, float features[FF_N_FEATURES])
{
    image->chain = chain;
    image->tables = tables;
    image->samples = samples;
    if (!read_start_cells(image, start_cells)) return "a start cell is not between -1 and 1023";
    __builtin_memset(image->measured, 0, sizeof image->measured);
    FF_STAGE_DONE(start_cells);

    const int16_t lowest_baseline = ff_find_baseline(image);
    FF_STAGE_DONE(baseline);
    chain->kernels->screen(image, lowest_baseline);
    FF_STAGE_DONE(screening);
    ff_clean(image);
    FF_STAGE_DONE(cleaning);
    ff_parametrise(image, features);
    FF_STAGE_DONE(hillas);
    ff_measure_sky(image, features);
    FF_STAGE_DONE(sky);
    ff_derive(features);
    FF_STAGE_DONE(derived);
    return NULL;
}
