/* The sliced layouts: each split is decided for a whole block of rows by a few bitwise operations.
 *
 * 1. Each key is ranked among its feature's thresholds. A split then asks whether rank >= q.
 * 2. The rank is cut into a coarse and a fine half, and for each half the sets of rows "at least
 *    j" are tabulated. Any split's rows follow from three entries, though the tables have only
 *    some 2 sqrt(thresholds).
 * 3. Number a tree's exits from left to right, and each split by the first exit to its right.
 *    beyond[i], the rows that leave at exit i or later, follows from split i and the same sets of
 *    the two ancestors that enclose it.
 * 4. A row's exit is the number of those sets that hold it, and its bits are XORs of them. */
#ifndef TF_SLICED_H
#define TF_SLICED_H

#include "tf_columns.h"

/* A feature's thresholds as a search tree of keys. On the first `levels`, node i
 * is entry i and has the children 2i and 2i + 1. Below, it is the 16 entries from 16i on. */
typedef struct {
    uint32_t column;              /* among the four that are loaded together */
    uint32_t bits, levels;        /* of a rank; and how many of them the binary levels give */
    uint32_t thresholds, bitmaps; /* where its part of these tables starts */
} tf_search;

/* Places in tables of sets are in units of 8 bytes, which CPUs scale for free. */
typedef struct __attribute__((packed, aligned(4))) {
    uint32_t coarse;
    uint64_t places; /* 16 bits each, lowest first: how far `fine` is before `coarse`; in `beyond`,
                        the split's own set, and those of the ancestors on its left and right */
} tf_split;

#define TF_AT(table, place) ((tf_rows *)((char *)(table) + 8 * (size_t)(place)))

TF_INLINE void tf_search_levels(const uint32_t *thresholds, int levels, const tf_words *keys,
                                tf_words *restrict ranks)
{
    for (int i = 0; i < 32; i += 4) {
        tf_words key[4], rank[4];
        TF_UNROLL for (int j = 0; j < 4; j++) {
            key[j] = keys[i + j];
            rank[j] = tf_descend(tf_words_of(1), key[j], tf_words_of(thresholds[1]));
        }
        TF_UNROLL for (int level = 1; level < levels; level++)
            TF_UNROLL for (int j = 0; j < 4; j++)
                rank[j] = tf_descend(rank[j], key[j], tf_lookup(thresholds, level, rank[j]));
        TF_UNROLL for (int j = 0; j < 4; j++) ranks[i + j] = rank[j];
    }
}

/* Step 1. Each rank gets a leading 1 above its bits. */
static inline void tf_rank(const tf_search *search, const uint32_t *thresholds,
                           const tf_words *keys, tf_words *restrict ranks)
{
    const uint32_t *key = (const uint32_t *)keys;
    uint32_t *rank = (uint32_t *)ranks;
    TF_UNROLL for (int levels = 1; levels <= TF_LOOKUP_BITS + 1; levels++)
        if ((uint32_t)levels == search->levels) tf_search_levels(thresholds, levels, keys, ranks);
    for (size_t bits = search->levels; bits < search->bits; bits += 4)
        TF_UNROLL_BY(8) for (size_t r = 0; r < TF_BLOCK; r++)
            rank[r] = 16 * rank[r] + tf_count_below(thresholds + 16 * rank[r], key[r]);
}

/* A feature with one threshold, such as a category, needs no search. */
TF_INLINE tf_rows tf_rows_above(const tf_words *keys, uint32_t threshold)
{
    tf_words bytes[4] = {{0}};
    TF_UNROLL for (int i = 31; i >= 0; i--)
        bytes[i / 8] = tf_descend(bytes[i / 8], keys[i], tf_words_of(threshold));
    return bytes[0] | bytes[1] << 8 | bytes[2] << 16 | bytes[3] << 24;
}

/* Steps 1 and 2. After the rows with NaN come the fine table, the coarse one and an empty set. */
static inline void tf_tabulate(const tf_search *search, const uint32_t *thresholds,
                               const tf_words *keys, tf_rows *bitmaps)
{
    const size_t bits = search->bits, fine_bits = bits / 2;
    tf_rows *fine = bitmaps + search->bitmaps + 1, *coarse = fine + ((size_t)1 << fine_bits);
    tf_words ranks[32], planes[TF_MAX_PLANES];

    thresholds += search->thresholds;
    if (bits == 1) {
        planes[0] = tf_rows_above(keys, thresholds[1]);
    } else {
        tf_rank(search, thresholds, keys, ranks);
        if (bits < 4) tf_to_planes(ranks, 4, planes);
        else if (bits < 8) tf_to_planes(ranks, 8, planes);
        else tf_to_planes(ranks, 16, planes);
    }
    tf_at_least(planes, fine_bits, fine);
    tf_at_least(planes + fine_bits, bits - fine_bits, coarse);
    coarse[(size_t)1 << (bits - fine_bits)] = (tf_rows){0};
}

/* Step 3. The splits come level by level, so few wait for the one just before. In a block with
 * NaN, missing[i] is the set of rows that split i sends right for that reason. */
TF_INLINE void tf_decide(const tf_split *splits, const uint32_t *missing, size_t n,
                         const tf_rows *bitmaps, tf_rows *beyond)
{
    beyond[0] = ~(tf_rows){0};
    TF_UNROLL for (size_t i = 1; i <= 8; i++) beyond[n + i] = (tf_rows){0};
    TF_UNROLL_BY(4) for (size_t i = 0; i < n; i++) {
        const uint64_t places = splits[i].places;
        const tf_rows *coarse = TF_AT(bitmaps, splits[i].coarse);
        const tf_rows *fine = TF_AT(bitmaps, splits[i].coarse - (uint16_t)places);
        tf_rows right = coarse[1] | (coarse[0] & *fine);
        if (missing) right |= bitmaps[missing[i]];
        right &= *TF_AT(beyond, (uint16_t)(places >> 32));
        *TF_AT(beyond, (uint32_t)places >> 16) = right | *TF_AT(beyond, places >> 48);
    }
}

/* Step 4: bit k of the exit is the XOR of beyond[i] over all multiples i of 2^k. */
static inline void tf_exits(const tf_rows *beyond, size_t n, uint32_t scale, uint32_t offset,
                            tf_words exits[32])
{
    tf_rows planes[TF_MAX_PLANES + 1], ones = {0}, twos = {0}, fours = {0};
    TF_UNROLL for (int k = 3; k <= TF_MAX_PLANES; k++) planes[k] = (tf_rows){0};
    for (size_t i = 0; i < n; i += 8) {
        ones ^= beyond[i + 1] ^ beyond[i + 3] ^ beyond[i + 5] ^ beyond[i + 7];
        twos ^= beyond[i + 2] ^ beyond[i + 6];
        fours ^= beyond[i + 4];
        planes[__builtin_ctz((unsigned)i + 8)] ^= beyond[i + 8];
    }
    planes[0] = ones, planes[1] = twos, planes[2] = fours;
    if (n < 256) {
        TF_UNROLL for (int k = 6; k >= 0; k--) planes[k] ^= planes[k + 1];
        tf_from_planes(planes, 8, scale, offset, exits);
    } else {
        TF_UNROLL for (int k = 14; k >= 0; k--) planes[k] ^= planes[k + 1];
        tf_from_planes(planes, 16, scale, offset, exits);
    }
}

#endif
