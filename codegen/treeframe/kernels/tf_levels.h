/* Level tables, for AVX-512: 32 rows take a step down a tree together, and nothing is gathered.
 *
 * A permute picks from 64 numbers of 16 bits. So a level's splits are passed through in tables of
 * 64, and the columns of ranks that it tests one by one, and each row picks out what is its own. A
 * split costs far less than a sliced one, but each level pays for all its features. That suits deep
 * trees on few features. */
#ifndef TF_LEVELS_H
#define TF_LEVELS_H

#include "tf_ranks.h"

/* A row stands at a number: that of a split within its level, or else the top bit and that of its
 * leaf's values. A table has for 64 splits the least rank that goes right, and where a row stands
 * after going left, and right. Ranks are doubled, and count from INT16_MIN. Their low bit marks NaN
 * in a row, and in a split that NaN goes right. */
typedef struct {
    uint32_t n_tables, n_runs;
} tf_level;

/* A level's splits are in the order of their columns. */
typedef struct {
    uint32_t column; /* as the place of its ranks among the sets */
    uint32_t first;  /* the first split that tests it, in both halves */
} tf_run;

typedef struct {
    uint32_t levels, tables, runs; /* where a tree's part of these starts */
    uint32_t values;
} tf_rungs;

#if TF_WORDS_BYTES == 64

enum { TF_SQUAD = 4 }; /* vectors that share the loading of a table */

/* The ranks of tf_rank as a column, with each row at its tf_place. */
static inline void tf_keep_ranks(const tf_search *search, const tf_bytes *ranks, size_t n_strips,
                                 const tf_signed *keys_with_nan, tf_halves *column)
{
    for (size_t i = 0; i < 2 * n_strips; i++) {
        const tf_bytes high = search->bits > 8 ? ranks[8 + i / 2] : (tf_bytes){0};
        const tf_bytes nan = keys_with_nan ? tf_strip_missing(keys_with_nan, i / 2) : (tf_bytes){0};
        const tf_halves rank = tf_widen(ranks[i / 2], high, i % 2);
        column[i] = 0x8000 + 2 * rank + (tf_widen(nan, nan, i % 2) & 1);
    }
}

/* What lies ahead of the rows, from their present level on. */
typedef struct {
    const tf_level *levels;
    const uint16_t *tables;
    const tf_run *runs;
    const tf_halves *ranks;
} tf_ladder;

/* `yes` in the lanes where a >= b, with sign, and else `no`. */
TF_INLINE tf_i16 tf_if_at_least(tf_i16 a, tf_i16 b, tf_i16 yes, tf_i16 no)
{
    const __mmask32 lanes = _mm512_cmpge_epi16_mask((__m512i)a, (__m512i)b);
    return (tf_i16)_mm512_mask_mov_epi16((__m512i)no, lanes, (__m512i)yes);
}

/* In these lanes, each index gives way to what it picks from the 64 numbers of `table`. */
TF_INLINE tf_i16 tf_pick(const uint16_t *table, __mmask32 lanes, tf_i16 index)
{
    const __m512i a = (__m512i)tf_load_words(table), b = (__m512i)tf_load_words(table + 32);
    return (tf_i16)_mm512_mask2_permutex2var_epi16(a, (__m512i)index, lanes, b);
}

/* One step for a squad. Rows that have arrived are in no table, and so stay. `with_nan` is a
 * constant. With any other type for what the loops carry, GCC copies it in every turn. */
TF_INLINE void tf_step_level(const tf_ladder ladder, int with_nan, tf_i16 *at)
{
    const uint16_t *tables = ladder.tables;
    tf_i16 rank[TF_SQUAD], found[TF_SQUAD][3], table[TF_SQUAD], number = {0};
    TF_UNROLL for (int i = 0; i < TF_SQUAD; i++)
        rank[i] = (tf_i16)TF_AT(ladder.ranks, ladder.runs->column)[i];
    for (const tf_run *run = ladder.runs + 1; run < ladder.runs + ladder.levels->n_runs; run++)
        TF_UNROLL for (int i = 0; i < TF_SQUAD; i++)
            rank[i] = tf_if_at_least(at[i], (tf_i16)tf_words_of(run->first),
                                     (tf_i16)TF_AT(ladder.ranks, run->column)[i], rank[i]);
    TF_UNROLL for (int i = 0; i < TF_SQUAD; i++)
        found[i][0] = found[i][1] = found[i][2] = at[i], table[i] = at[i] >> 6;
    for (size_t left = ladder.levels->n_tables; left; left--, tables += 3 * 64, number += 1)
        TF_UNROLL for (int k = 0; k < 3; k++)
            TF_UNROLL for (int i = 0; i < TF_SQUAD; i++) {
                const __mmask32 own = _mm512_cmpeq_epi16_mask((__m512i)table[i], (__m512i)number);
                found[i][k] = tf_pick(tables + 64 * k, own, found[i][k]);
            }
    TF_UNROLL for (int i = 0; i < TF_SQUAD; i++) {
        const tf_i16 least = found[i][0];
        if (with_nan) rank[i] = tf_if_at_least(rank[i] & least & 1, tf_splat(1), least, rank[i]);
        at[i] = tf_if_at_least(rank[i], least, found[i][2], found[i][1]);
    }
}

/* Take n_rows down a tree, whose last level is followed by one with no tables. `leaves` gets
 * first + stride * their numbers. */
static inline void tf_descend_levels(tf_ladder ladder, size_t n_rows, int any_missing,
                                     uint32_t first, uint32_t stride, tf_words *leaves)
{
    const size_t n = (n_rows + 31) / 32;
    tf_i16 at[TF_BLOCK / 32];
    TF_UNROLL for (size_t v = 0; v < TF_BLOCK / 32; v++) at[v] = (tf_i16){0};
    for (; ladder.levels->n_tables; ladder.levels++) {
        tf_ladder own = ladder;
        for (size_t v = 0; v < n; v += TF_SQUAD, own.ranks += TF_SQUAD)
            if (any_missing) tf_step_level(own, 1, at + v);
            else tf_step_level(own, 0, at + v);
        ladder.tables += 3 * 64 * ladder.levels->n_tables, ladder.runs += ladder.levels->n_runs;
    }
    TF_UNROLL_BY(1) for (size_t v = 0; v < n; v++) {
        const __m512i numbers = (__m512i)(at[v] & INT16_MAX), zero = _mm512_setzero_si512();
        *leaves++ = first + stride * (tf_words)_mm512_unpacklo_epi16(numbers, zero);
        *leaves++ = first + stride * (tf_words)_mm512_unpackhi_epi16(numbers, zero);
    }
}

#endif
#endif
