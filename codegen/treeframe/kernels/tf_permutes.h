/* AVX-512 looks up 16 of 32 words in one step. So small tables are read from registers: the first
 * levels of a search, and the leaves of small trees. */
#ifndef TF_PERMUTES_H
#define TF_PERMUTES_H

#include "tf_bitmaps.h"

#if TF_WORDS_BYTES == 64

typedef float tf_floats __attribute__((vector_size(64), may_alias));
typedef double tf_doubles __attribute__((vector_size(64), may_alias));

/* table[index % n], for a constant power of two from 16 to 256. */
TF_INLINE tf_words tf_permute(const void *table, int n, tf_words index)
{
    const tf_loose_words *parts = table;
    const __m512i at = (__m512i)index;
    __m512i v[8];
    if (n == 16) return (tf_words)_mm512_permutexvar_epi32(at, (__m512i)*parts);
    TF_UNROLL for (int i = 0; i < n / 32; i++)
        v[i] = _mm512_permutex2var_epi32((__m512i)parts[2 * i], at, (__m512i)parts[2 * i + 1]);
    TF_UNROLL for (int bit = 5; bit < 8; bit++)
        TF_UNROLL for (int i = 0; i < n >> bit >> 1; i++)
            v[i] = _mm512_mask_blend_epi32(_mm512_test_epi32_mask(at, _mm512_set1_epi32(1 << bit)),
                                           v[2 * i], v[2 * i + 1]);
    return (tf_words)v[0];
}

/* Binary search for eight vectors of keys. Threshold i of the heap has the children 2 i and
 * 2 i + 1. */
TF_INLINE void tf_search_heap(const tf_signed *keys, const int8_t *heap, size_t levels,
                              tf_words *ranks)
{
    const __m512i one = _mm512_set1_epi32(1);
    tf_signed at[8];
    TF_UNROLL for (int i = 0; i < 8; i++) at[i] = (tf_signed)one;
    TF_UNROLL for (int level = 0; level < 9; level++) {
        const int first = level < 4 ? 0 : 1 << level, n = first ? first : 16;
        if (level > 2 && (size_t)level == levels) break;
        TF_UNROLL for (int i = 0; i < 8; i++) {
            const tf_words threshold = tf_permute(heap + 4 * first, n, (tf_words)at[i]);
            const __mmask16 above = _mm512_cmpgt_epi32_mask((__m512i)keys[i], (__m512i)threshold);
            const __m512i left = (__m512i)(at[i] + at[i]);
            at[i] = (tf_signed)_mm512_mask_add_epi32(left, above, left, one);
        }
    }
    TF_UNROLL for (int i = 0; i < 8; i++) ranks[i] = (tf_words)at[i] - (1u << levels);
}

/* Four more bits for n vectors of ranks: each key meets a cache line of thresholds. */
static inline void tf_search_lines(const int32_t *keys, const uint32_t *lines, size_t n,
                                   tf_words *ranks)
{
    __mmask16 above[TF_BLOCK];
    volatile __mmask16 *each = above; /* or GCC would assemble a vector of them, slowly */
    for (size_t v = 0; v < n; v++) ranks[v] *= 16;
    for (size_t r = 0; r < 16 * n; r += 16)
        TF_UNROLL for (int i = 0; i < 16; i++) {
            const tf_words line = tf_load_words(lines + tf_of_pair((uint32_t *)ranks + r, i));
            each[r + i] = _mm512_cmpgt_epi32_mask(_mm512_set1_epi32(keys[r + i]), (__m512i)line);
        }
    for (size_t v = 0; v < n; v++) { /* the low bits are set, so a float's exponent counts them */
        typedef uint16_t masks __attribute__((vector_size(32), may_alias, aligned(2)));
        const tf_signed power = __builtin_convertvector(((masks *)above)[v], tf_signed) + 1;
        ranks[v] += ((tf_words)__builtin_convertvector(power, tf_floats) >> 23) - 127;
    }
}

/* As tf_rank. */
static inline void tf_rank_by_heap(const tf_signed *keys, const int8_t *heap, size_t levels,
                                   const uint32_t *lines, size_t bits, size_t end, tf_bytes *ranks)
{
    tf_words words[32];
    for (size_t v = 0; v < 4 * end; v += 8) tf_search_heap(keys + v, heap, levels, words + v);
    for (size_t done = levels + 4; done <= bits; lines += (size_t)1 << done, done += 4)
        tf_search_lines((const int32_t *)keys, lines, 4 * end, words);
    for (size_t s = 0; s < end; s++) {
        const __m512i *v = (const __m512i *)words + 4 * s;
        const tf_halves a = (tf_halves)_mm512_packus_epi32(v[0], v[1]);
        const tf_halves b = (tf_halves)_mm512_packus_epi32(v[2], v[3]);
        ranks[s] = (tf_bytes)_mm512_packus_epi16((__m512i)(a & 255), (__m512i)(b & 255));
        if (bits > 8)
            ranks[8 + s] = (tf_bytes)_mm512_packus_epi16((__m512i)(a >> 8), (__m512i)(b >> 8));
    }
}

/* One value of some trees, for each exit. A tree has n floats, or the n low words of its doubles
 * and then the n high ones. */
typedef struct {
    const tf_bytes *exits; /* [tree][strip] */
    const uint32_t *values;
    size_t n_trees, n_strips;
} tf_small_trees;

/* A strip has eight vectors of `sums`. Floats fill every other one, and each two vectors of doubles
 * take their rows in turns of two. `n` and `single` are constants. */
TF_INLINE void tf_add_permuted(tf_small_trees trees, int n, int single, tf_doubles *sums)
{
    for (size_t s = 0; s < trees.n_strips; s++, sums += 8) {
        const uint32_t *values = trees.values;
        tf_doubles sum[8];
        tf_floats short_sum[4];
        TF_UNROLL for (int i = 0; i < 8; i++) sum[i] = sums[i];
        TF_UNROLL for (int i = 0; i < 4; i++) short_sum[i] = (tf_floats)sum[2 * i];
        for (size_t t = 0; t < trees.n_trees; t++, values += single ? n : 2 * n)
            TF_UNROLL for (int i = 0; i < 4; i++) {
                const tf_bytes picks = (tf_bytes)(tf_lane_numbers() % 4 + 4 * (uint32_t)i);
                const tf_words at = (tf_words)tf_look_up(trees.exits[8 * t + s], picks);
                const tf_words low = tf_permute(values, n, at);
                if (single) short_sum[i] += (tf_floats)low;
                else
                    TF_UNROLL for (int last = 0; last < 2; last++)
                        sum[2 * i + last] +=
                            (tf_doubles)tf_zip(low, tf_permute(values + n, n, at), last);
            }
        TF_UNROLL for (int i = 0; i < 8; i++)
            if (!single || i % 2 == 0) sums[i] = single ? (tf_doubles)short_sum[i / 2] : sum[i];
    }
}

static inline void tf_add_small_trees(tf_small_trees trees, size_t n_exits, size_t single,
                                      tf_doubles *sums)
{
    TF_UNROLL for (int kind = 0; kind < 6; kind++) /* a loop of its own for each */
        if (n_exits == 32u << kind / 2 && single == kind % 2u)
            tf_add_permuted(trees, 32 << kind / 2, kind % 2, sums);
}

static inline void tf_start_sums(double base, size_t single, tf_doubles *sums)
{
    const tf_doubles start =
        single ? (tf_doubles)_mm512_set1_ps((float)base) : (tf_doubles)_mm512_set1_pd(base);
    for (size_t i = 0; i < TF_BLOCK / 8; i++) sums[i] = start;
}

/* Divide them, and leave doubles in the order of the rows. */
static inline void tf_finish_sums(double divisor, size_t single, size_t n_rows, tf_doubles *sums)
{
    for (tf_doubles *two = sums; two < sums + n_rows / 8; two += 2) {
        if (single) {
            const tf_floats means = (tf_floats)two[0] / (float)divisor;
            TF_UNROLL for (int i = 0; i < 16; i++) ((double *)two)[i] = means[i];
            continue;
        }
        const __m512i order = _mm512_set_epi64(11, 10, 3, 2, 9, 8, 1, 0);
        const __m512d first = (__m512d)two[0], second = (__m512d)two[1];
        TF_UNROLL for (int i = 0; i < 2; i++) {
            const __m512i own = _mm512_add_epi64(order, _mm512_set1_epi64(4 * i));
            two[i] = (tf_doubles)_mm512_permutex2var_pd(first, own, second);
            if (divisor != 1) two[i] /= divisor;
        }
    }
}

#endif
#endif
