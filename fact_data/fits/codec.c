#include "codec.h"

void zfits_unsmooth(int16_t *values, size_t count)
{
    if (count < 3) return;
    int32_t older = values[0], last = values[1];
    for (size_t i = 2; i < count; i++) {
        const int16_t value = (int16_t)(values[i] + (last + older) / 2);
        values[i] = value;
        older = last;
        last = value;
    }
}

void zfits_add_offsets(int16_t *samples, const int16_t *start_cells, const int16_t *offsets,
                       size_t n_pixels, size_t n_samples, size_t n_cells)
{
    for (size_t pixel = 0; pixel < n_pixels; pixel++) {
        if (start_cells[pixel] < 0) continue;
        int16_t *trace = samples + pixel * n_samples;
        size_t cell = (size_t)start_cells[pixel] % n_cells;
        for (size_t left = n_samples; left; cell = 0) {
            const size_t count = left < n_cells - cell ? left : n_cells - cell;
            const int16_t *ring = offsets + pixel * n_cells + cell;
            for (size_t i = 0; i < count; i++) trace[i] = (int16_t)(trace[i] + ring[i]);
            trace += count;
            left -= count;
        }
    }
}

void fits_sum_bytes(const uint8_t *bytes, size_t count, uint64_t sums[4])
{
    /* 256 bytes sum to less than 2^16, so the inner loop vectorises with narrow lanes. */
    enum { LANES = 32, DEPTH = 256 };
    sums[0] = sums[1] = sums[2] = sums[3] = 0;
    for (; count >= LANES * DEPTH; count -= LANES * DEPTH) {
        uint16_t lanes[LANES] = {0};
        for (int row = 0; row < DEPTH; row++, bytes += LANES)
            for (int lane = 0; lane < LANES; lane++) lanes[lane] += bytes[lane];
        for (int lane = 0; lane < LANES; lane++) sums[lane % 4] += lanes[lane];
    }
    for (size_t i = 0; i < count; i++) sums[i % 4] += bytes[i];
}

void fits_load_i16(const uint8_t *restrict bytes, int16_t *restrict values, size_t count)
{
    for (size_t i = 0; i < count; i++) values[i] = (int16_t)(bytes[2 * i] << 8 | bytes[2 * i + 1]);
}
