/* The signal chain from end to end. */
#include "image.h"
#include "portable.h"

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

    const int16_t lowest_baseline = ff_find_baseline(image);
    chain->kernels->screen(image, lowest_baseline);
    ff_clean(image);
    ff_parametrise(image, features);
    ff_measure_sky(image, features);
    ff_derive(features);
    return NULL;
}
