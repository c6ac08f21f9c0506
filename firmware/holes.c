/* Which pixels say nothing in this event. Their samples are judged in traces_simd.c. */
#include "image.h"
#include "portable.h"

/* In simulation, a hole adds gamma-like images up to about this far from its pixels. */
#define MARGIN_MM 30.0

_Static_assert(FF_BOARDS <= 64, "ff_holes has one bit for each board");

void ff_mark_unusable(ff_image *restrict image, const uint8_t *restrict start_cells,
                      const uint8_t *restrict masked)
{
    const uint8_t *restrict bad = image->tables->bad;
    for (int pixel = 0; pixel < FF_PIXELS; pixel++) {
        /* A board that sent nothing has -1. Without its cell, a sample's baseline is unknown. */
        const uint16_t cell = ff_load_u16(start_cells + 2 * pixel);
        image->start_cell[pixel] = (int16_t)(cell < FF_CELLS ? cell : 0);
        image->unusable[pixel] = bad[pixel] | (cell >= FF_CELLS);
    }
    if (masked)
        for (int pixel = 0; pixel < FF_PIXELS; pixel++) image->unusable[pixel] |= masked[pixel];
}

static bool is_dead(ff_image *image, int chip)
{
    if (!image->unusable[ff_probe_pixel(chip)]) return false;
    for (int channel = 0; channel < FF_PIXELS_PER_CHIP; channel++)
        if (ff_works(image, chip * FF_PIXELS_PER_CHIP + channel)) return false;
    return true;
}

void ff_survey_chips(ff_image *image)
{
    for (int chip = 0; chip < FF_CHIPS; chip++) {
        if (!is_dead(image, chip)) continue;
        image->holes.boards |= UINT64_C(1) << ff_probe_pixel(chip) / FF_PIXELS_PER_BOARD;
        image->holes.pixels += FF_PIXELS_PER_CHIP;
    }
}

ff_holes ff_find_holes(const ff_image *image) { return image->holes; }

bool ff_is_beside_hole(ff_image *image, float x_mm, float y_mm)
{
    if (!image->holes.boards) return false;
    for (int chip = 0; chip < FF_CHIPS; chip++) {
        if (!is_dead(image, chip)) continue;
        for (int channel = 0; channel < FF_PIXELS_PER_CHIP; channel++) {
            const int pixel = chip * FF_PIXELS_PER_CHIP + channel;
            const double dx = ff_x_mm[pixel] - (double)x_mm, dy = ff_y_mm[pixel] - (double)y_mm;
            if (dx * dx + dy * dy < MARGIN_MM * MARGIN_MM) return true;
        }
    }
    return false;
}
