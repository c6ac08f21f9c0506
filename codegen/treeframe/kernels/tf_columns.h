/* The first step for a block of rows: turn features into columns of keys, in the slots of the
 * lockstep layout. A feature's second slot is filled only for blocks with a NaN. */
#ifndef TF_COLUMNS_H
#define TF_COLUMNS_H

#include "tf_bitmaps.h"
#include "tf_lockstep.h"

/* Words from one column to the next; the extra cache line spreads them over the cache's sets. */
enum { TF_COLUMN_WORDS = TF_BLOCK + 16 };

#define TF_KEY_OF_MINUS_INFINITY 0x007fffffu
#define TF_KEY_OF_INFINITY 0xff800000u

TF_INLINE tf_words *tf_column(uint32_t *keys, size_t slot)
{
    return (tf_words *)(keys + slot * TF_COLUMN_WORDS);
}

/* Fill the columns of the four features from `rows` on. Returns whether one of them is NaN. */
static inline int tf_fill_columns(const tf_feature *rows, size_t n_rows, size_t n_features,
                                  tf_words *const columns[4])
{
    size_t done = 0;
    int missing = 0;
#ifndef TF_INT16_FEATURES
    tf_words *const to[4] = {columns[0], columns[1], columns[2], columns[3]};
    tf_words seen = {0};
    const size_t quarter = (uintptr_t)rows / 16 % 4 * (TF_WORDS / 4);
    for (; n_features >= 4 && done < n_rows / TF_WORDS; done++) {
        const float *from = rows + done * TF_WORDS * n_features;
        tf_words v[4];
        /* No hardware prefetcher follows a column. A cache line has four sets of four features,
         * and each asks ahead for a quarter of the rows. */
        TF_UNROLL for (int i = 0; i < TF_WORDS / 4; i++)
            TF_PREFETCH((const void *)((uintptr_t)(from + (quarter + i) * n_features) + 128));
        TF_UNROLL for (int i = 0; i < 4; i++)
            v[i] = tf_load_quads(from + i * n_features, 4 * n_features);
        seen |= tf_either_nan(v[0], v[1]) | tf_either_nan(v[2], v[3]);
        TF_UNROLL for (int i = 0; i < 4; i++) {
            const tf_words x = tf_zip(tf_zip(v[0], v[2], i / 2), tf_zip(v[1], v[3], i / 2), i % 2);
            to[i][done] = x ^ ((tf_words)((tf_signed)x >> 31) | 0x80000000u);
        }
    }
    missing = tf_any_word(seen);
#endif
    for (size_t i = 0; done < 32 && i < 4 && i < n_features; i++) {
        uint32_t *column = (uint32_t *)columns[i], pair[2];
        for (size_t v = done; v < 32; v++) columns[i][v] = tf_words_of(TF_KEY_OF_INFINITY);
        for (size_t r = done * TF_WORDS; r < n_rows; r++) {
            tf_set_keys(rows + r * n_features + i, pair);
            column[r] = pair[0];
            missing |= pair[0] != pair[1];
        }
    }
    return missing;
}

/* Give NaN its two keys, and return the rows that have one. */
static inline tf_rows tf_mark_missing(tf_words *left)
{
    tf_words *right = left + TF_COLUMN_WORDS / TF_WORDS;
    tf_rows rows = {0};
    for (int i = 31; i >= 0; i--) {
        const tf_words missing = (tf_words)(left[i] - TF_KEY_OF_MINUS_INFINITY >
                                            TF_KEY_OF_INFINITY - TF_KEY_OF_MINUS_INFINITY);
        right[i] = left[i] | missing;
        left[i] &= ~missing;
        rows = rows + rows - missing;
    }
    return rows;
}

#endif
