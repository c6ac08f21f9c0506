# distutils: sources = fact_data/fits/codec.c fact_data/fits/huffman.c
# cython: boundscheck=False, wraparound=False
"""The boundary to codec.h. Sizes are checked here; the C trusts them."""

from libc.stdint cimport int16_t, uint8_t, uint64_t

from fact_data.errors import DataError


cdef extern from "codec.h" nogil:
    const char *zfits_decode(const uint8_t *, size_t, int16_t *, size_t)
    void zfits_unsmooth(int16_t *, size_t)
    void zfits_add_offsets(int16_t *, const int16_t *, const int16_t *, size_t, size_t, size_t)
    void fits_sum_bytes(const uint8_t *, size_t, uint64_t *)
    void fits_load_i16(const uint8_t *, int16_t *, size_t)


def decode(const uint8_t[::1] chunk, int16_t[::1] values):
    cdef const char *fault
    with nogil:
        fault = zfits_decode(&chunk[0], chunk.shape[0], &values[0], values.shape[0])
    if fault != NULL:
        raise DataError(f"corrupt zfits: {fault.decode()}")


def unsmooth(int16_t[::1] values):
    with nogil:
        zfits_unsmooth(&values[0], values.shape[0])


def add_offsets(
    int16_t[:, ::1] samples, const int16_t[::1] start_cells, const int16_t[:, ::1] offsets
):
    if not samples.shape[0] == start_cells.shape[0] == offsets.shape[0] or not offsets.shape[1]:
        raise DataError("corrupt zfits: the offsets do not fit the samples")
    with nogil:
        zfits_add_offsets(
            &samples[0, 0], &start_cells[0], &offsets[0, 0],
            samples.shape[0], samples.shape[1], offsets.shape[1],
        )


def sum_words(const uint8_t[::1] data):
    cdef uint64_t sums[4]
    with nogil:
        fits_sum_bytes(&data[0], data.shape[0], sums)
    first, second, third, fourth = list(sums)
    return (first << 24) + (second << 16) + (third << 8) + fourth


def load_i16(const uint8_t[::1] data, int16_t[::1] values):
    if data.shape[0] != 2 * values.shape[0]:
        raise ValueError("two bytes are needed for each value")
    with nogil:
        fits_load_i16(&data[0], &values[0], values.shape[0])
