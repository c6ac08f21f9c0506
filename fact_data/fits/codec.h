/* The hot loops of reading FITS and zfits. All are safe on any bytes, at any alignment. */
#ifndef FACT_DATA_CODEC_H
#define FACT_DATA_CODEC_H

#include <stddef.h>
#include <stdint.h>

/* Decode one Huffman chunk into exactly `count` values. Returns NULL, or what is wrong. */
const char *zfits_decode(const uint8_t *chunk, size_t chunk_bytes, int16_t *values, size_t count);

/* Undo the subtraction of the mean of the two values before. */
void zfits_unsmooth(int16_t *values, size_t count);

/* Add to each trace its cells' offsets, [pixel][n_cells]. A negative start cell means none. */
void zfits_add_offsets(int16_t *samples, const int16_t *start_cells, const int16_t *offsets,
                       size_t n_pixels, size_t n_samples, size_t n_cells);

/* The sums of the bytes at positions 0, 1, 2 and 3 modulo 4. */
void fits_sum_bytes(const uint8_t *bytes, size_t count, uint64_t sums[4]);

/* Read big-endian 16-bit values. NumPy's conversion takes several times as long. */
void fits_load_i16(const uint8_t *bytes, int16_t *values, size_t count);

#endif
