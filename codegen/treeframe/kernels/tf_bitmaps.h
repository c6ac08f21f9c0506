/* A vector as a set of rows, one bit for each; a block is as many rows as a vector has bits.
 *
 * A number for each row of a block takes 32 vectors of words. The same numbers can be held as
 * planes, where plane k is the set of rows whose number has bit k. Row r is bit r / TF_WORDS of
 * lane r % TF_WORDS, so turning one form into the other never moves anything between lanes. */
#ifndef TF_BITMAPS_H
#define TF_BITMAPS_H

#include "tf_words.h"

enum { TF_BLOCK = 32 * TF_WORDS, TF_MAX_PLANES = 16 };

typedef tf_words tf_rows;

/* Transpose each square of n by n bits that the n vectors hold. n is a constant power of two. */
TF_INLINE void tf_transpose_bits(tf_words *v, int n)
{
    TF_UNROLL for (int stage = 0; stage < 4; stage++) {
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

/* The numbers must be below 2^n. */
TF_INLINE void tf_to_planes(const tf_words numbers[32], int n, tf_rows *planes)
{
    tf_words v[TF_MAX_PLANES];
    TF_UNROLL for (int i = 0; i < n; i++) {
        v[i] = numbers[i];
        TF_UNROLL for (int shift = n; shift < 32; shift += n) v[i] |= numbers[i + shift] << shift;
    }
    tf_transpose_bits(v, n);
    TF_UNROLL for (int i = 0; i < n; i++) planes[i] = v[i];
}

/* The inverse, followed by number * scale + offset. */
TF_INLINE void tf_from_planes(const tf_rows *planes, int n, uint32_t scale, uint32_t offset,
                              tf_words numbers[32])
{
    tf_words v[TF_MAX_PLANES];
    TF_UNROLL for (int i = 0; i < n; i++) v[i] = planes[i];
    tf_transpose_bits(v, n);
    TF_UNROLL for (int i = 0; i < 32; i++)
        numbers[i] = ((v[i % n] >> (i / n * n)) & ((1u << n) - 1)) * scale + offset;
}

/* at_least[j] becomes the rows whose number, of n planes, is at least j; j is below 2^n. */
TF_INLINE void tf_at_least(const tf_rows *planes, size_t n, tf_rows *at_least)
{
    at_least[0] = ~(tf_rows){0};
    for (size_t k = 0; k < n; k++) {
        const tf_rows plane = planes[k];
        for (size_t j = 0, half = (size_t)1 << k; j < half; j++) {
            at_least[half + j] = plane & at_least[j];
            at_least[j] |= plane;
        }
    }
}

#endif
