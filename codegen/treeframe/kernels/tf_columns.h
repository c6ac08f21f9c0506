/* The first step for a block of rows: turn features into columns of keys. These are the keys of the
 * lockstep layout with the sign bit flipped, since vector units compare with sign. */
#ifndef TF_COLUMNS_H
#define TF_COLUMNS_H

#include "tf_bitmaps.h"
#include "tf_lockstep.h"

#define TF_KEY_OF_NAN INT32_MIN
#define TF_KEY_OF_INFINITY 0x7f800000

/* Ask for memory that is read once, and so should displace little. */
TF_INLINE void tf_fetch_once(const float *x, size_t ahead_bytes)
{
    __builtin_prefetch((const void *)((uintptr_t)x + ahead_bytes), 0, 0);
}

/* Four adjacent features, which one load fetches. */
typedef struct {
    uint32_t feature;
    uint32_t columns[4]; /* as places of keys; features that nobody needs share a spare one */
} tf_quad;

/* Returns whether one of the features is NaN. Rows beyond the last get keys of 0.
 *
 * Memory is quick only if it is read in order. So a few rows are read whole before the next. */
static inline int tf_fill_columns(const tf_quad *quads, size_t n_quads, const tf_feature *rows,
                                  size_t n_rows, size_t n_features, int32_t *keys)
{
    size_t done = 0;
    int missing = 0;
#ifndef TF_INT16_FEATURES
    tf_words seen = {0};
    for (; n_features >= 4 && done + TF_WORDS <= n_rows; done += TF_WORDS) {
        const float *some = rows + done * n_features;
        for (size_t q = 0; q < n_quads; q++) {
            const tf_quad quad = quads[q];
            tf_words v[4];
            /* The four quads of a cache line share the work of asking for it in the next rows. */
            TF_UNROLL for (size_t i = 0; i < TF_WORDS / 4; i++)
                tf_fetch_once(some + quad.feature,
                              4 * (TF_WORDS + q % 4 * (TF_WORDS / 4) + i) * n_features + 64);
            const void *from[TF_WORDS];
            TF_UNROLL for (size_t i = 0; i < TF_WORDS; i++)
                from[i] = some + quad.feature + i * n_features;
            tf_load_columns(from, v);
            seen |= tf_either_nan(v[0], v[1]) | tf_either_nan(v[2], v[3]);
            TF_UNROLL for (int i = 0; i < 4; i++)
                *(tf_words *)(keys + done + quad.columns[i]) =
                    v[i] ^ ((tf_words)((tf_signed)v[i] >> 31) & INT32_MAX);
        }
    }
    missing = tf_any_word(seen);
#endif
    for (const tf_quad *quad = quads; done < TF_BLOCK && quad < quads + n_quads; quad++)
        for (size_t i = 0; i < 4 && i < n_features; i++) {
            int32_t *column = keys + quad->columns[i];
            for (size_t r = done; r < TF_BLOCK; r += TF_WORDS)
                *(tf_words *)(column + r) = (tf_words){0};
            for (size_t r = done; r < n_rows; r++) {
                const tf_feature x = rows[r * n_features + quad->feature + i];
                column[r] = (int32_t)(tf_key(x) ^ TF_SIGN);
                missing |= TF_IS_NAN(x);
            }
        }
    return missing;
}

/* Give NaN the least key of all. */
static inline void tf_mark_missing(tf_signed *keys)
{
    for (size_t i = 0; i < 32; i++) {
        const tf_signed missing = (keys[i] > TF_KEY_OF_INFINITY) | (keys[i] < ~TF_KEY_OF_INFINITY);
        keys[i] = (keys[i] & ~missing) | (TF_KEY_OF_NAN & missing);
    }
}

#endif
