/* A vector as a set of rows, one bit for each; a block is as many rows as a vector has bits.
 *
 * A block is eight strips of adjacent rows, and a strip has one byte of a vector for each row, in
 * the order of tf_narrow. In a set, bit s of that byte stands for the row of strip s. A number for
 * each row can be held as eight vectors of bytes or as eight planes, where plane k is the set of
 * rows whose number has bit k. Turning one form into the other moves nothing between bytes. */
#ifndef TF_BITMAPS_H
#define TF_BITMAPS_H

#include "tf_bytes.h"

enum { TF_STRIP = TF_WORDS_BYTES, TF_BLOCK = 8 * TF_STRIP, TF_MAX_PLANES = 16 };

typedef tf_words tf_rows;

/* Places in tables of sets have 16 bits, and count 8 bytes, which most CPUs scale for free. */
#define TF_AT(table, place) ((tf_rows *)((char *)(table) + 8 * (size_t)(place)))

/* The rows of strip s whose bytes in `chosen` are -1. */
TF_INLINE tf_rows tf_rows_of_strip(tf_bytes chosen, size_t s)
{
    return (tf_rows)chosen & (0x01010101u << s);
}

/* `set` for the rows of `which`, and `clear` for the others. */
TF_INLINE tf_rows tf_choose(tf_rows which, tf_rows clear, tf_rows set)
{
    return (which & set) | (~which & clear);
}

/* Transpose each square of n by n bits that the n vectors hold. n is a constant power of two. */
TF_INLINE void tf_transpose_bits(tf_words *v, int n)
{
    TF_UNROLL for (int stage = 0; stage < 3; stage++) {
        const int span = 1 << stage;
        const uint32_t low = 0xffffffffu / ((1u << span) + 1);
        TF_UNROLL for (int i = 0; i < n; i++) {
            if (span >= n || i & span) continue;
            const tf_words differ = ((v[i] >> span) ^ v[i + span]) & low;
            v[i + span] ^= differ;
            v[i] ^= differ << span;
        }
    }
}

/* The numbers must be below 2^n, and n a constant power of two. */
TF_INLINE void tf_to_planes(const tf_bytes strips[8], int n, tf_rows *planes)
{
    tf_words v[8];
    TF_UNROLL for (int i = 0; i < n; i++) {
        v[i] = (tf_words)strips[i];
        TF_UNROLL for (int shift = n; shift < 8; shift += n)
            v[i] |= (tf_words)strips[i + shift] << shift;
    }
    tf_transpose_bits(v, n);
    TF_UNROLL for (int i = 0; i < n; i++) planes[i] = v[i];
}

/* From n planes, a constant, to each row's number * scale + offset, which goes to its tf_place.
 * For tf_permutes.h, a scale of 0 asks for eight strips of bytes instead. */
TF_INLINE void tf_from_planes(const tf_rows *planes, int n, uint16_t scale, uint16_t offset,
                              tf_halves *numbers)
{
    tf_words v[TF_MAX_PLANES];
    TF_UNROLL for (int i = 0; i < TF_MAX_PLANES; i++) v[i] = i < n ? planes[i] : (tf_words){0};
    TF_UNROLL for (int i = 0; i < n; i += 8) tf_transpose_bits(v + i, 8);
    if (TF_WORDS_BYTES == 64 && !scale) {
        TF_UNROLL for (int i = 0; i < 8; i++) numbers[i] = (tf_halves)v[i];
        return;
    }
    TF_UNROLL for (int i = 0; i < 16; i++)
        numbers[i] = tf_widen((tf_bytes)v[i / 2], (tf_bytes)v[8 + i / 2], i % 2) * scale + offset;
}

/* Where tf_from_planes leaves the number of row r. Each four rows stay together. */
TF_INLINE size_t tf_place(size_t r)
{
    return r - r % (2 * TF_WORDS) + r % TF_WORDS / 4 * 8 + r / TF_WORDS % 2 * 4 + r % 4;
}

/* at_least[j] becomes the rows whose number, of n planes, is at least j; j is below 2^n. */
TF_INLINE void tf_at_least(const tf_rows *planes, size_t n, tf_rows *at_least)
{
    at_least[0] = ~(tf_rows){0};
    TF_UNROLL for (int few = 1; few <= 3; few++) { /* the first few planes, in registers */
        tf_rows v[8] = {~(tf_rows){0}};
        if ((size_t)few != (n < 3 ? n : 3)) continue;
        TF_UNROLL for (int k = 0; k < few; k++)
            TF_UNROLL for (int j = 0; j < 1 << k; j++)
                v[(1 << k) + j] = planes[k] & v[j], v[j] |= planes[k];
        TF_UNROLL for (int j = 1; j < 1 << few; j++) at_least[j] = v[j];
    }
    for (size_t k = 3; k < n; k++) {
        const tf_rows plane = planes[k];
        for (tf_rows *v = at_least, *end = v + ((size_t)1 << k); v < end; v += 8)
            TF_UNROLL for (int j = 0; j < 8; j++) {
                const tf_rows before = v[j];
                v[((size_t)1 << k) + j] = plane & before, v[j] = plane | before;
            }
    }
}

#endif
