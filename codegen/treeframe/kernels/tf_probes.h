/* Features with few thresholds, such as one-hot categories, need no column and no search.
 *
 * A window of adjacent features is compared where it lies in each row, with a vector of thresholds:
 * a probe. The bits pile up in bytes, and only they are transposed, which is a 32nd of the work.
 * Thresholds must not be negative, so that floats compare as the integers of their bits. */
#ifndef TF_PROBES_H
#define TF_PROBES_H

#include "tf_columns.h"

/* A window's first probe takes the features as they lie. Further ones may pick any four of each
 * four, so that a feature with many thresholds can use its neighbours' lanes. */
typedef struct {
    uint32_t feature, n_picked;
} tf_window;

/* Their sets are those of the rows with NaN, by window and lane; and then those above each probe.
 * `tables` has each probe's thresholds, after the lanes that it picks, times 0x04040404. */
typedef struct {
    const tf_window *windows;
    size_t n_windows, n_probes;
    const uint32_t *tables;
} tf_probes;

/* Add four rows of a strip to the piles. Returns what tf_either_nan does. `with_nan` is a constant.
 * The reading is too scattered for a hardware prefetcher, so it asks for the next four rows. */
TF_INLINE tf_words tf_probe_rows(const tf_probes probes, const float *const rows[4], tf_rows bit,
                                 size_t ahead_bytes, int with_nan, tf_rows *piles)
{
    const uint32_t *table = probes.tables;
    tf_rows *pile = piles + probes.n_windows;
    tf_words nans = {0};
    for (const tf_window *w = probes.windows; w < probes.windows + probes.n_windows; w++) {
        const size_t feature = w->feature;
        tf_signed x[4], chosen[4], limit = (tf_signed)tf_load_words(table);
        TF_UNROLL for (int i = 0; i < 4; i++) x[i] = (tf_signed)tf_load_words(rows[i] + feature);
        TF_UNROLL for (int i = 0; i < 4; i++) tf_fetch_once(rows[i] + feature, ahead_bytes);
        TF_UNROLL for (int i = 0; i < 4; i += 2)
            nans |= tf_either_nan((tf_words)x[i], (tf_words)x[i + 1]);
        if (with_nan) {
            TF_UNROLL for (int i = 0; i < 4; i++) {
                chosen[i] = (x[i] & INT32_MAX) > TF_KEY_OF_INFINITY;
                x[i] &= ~chosen[i];
            }
            *piles++ |= (tf_rows)tf_narrow(chosen) & bit;
        }
        TF_UNROLL for (int i = 0; i < 4; i++) chosen[i] = x[i] > limit;
        *pile++ |= (tf_rows)tf_narrow(chosen) & bit, table += TF_WORDS;
        TF_UNROLL_BY(1) for (size_t left = w->n_picked; left; left--, table += 2 * TF_WORDS) {
            const tf_bytes picks =
                (tf_bytes)(tf_load_words(table) + (TF_BYTE(0) ? 0x00010203 : 0x03020100));
            limit = (tf_signed)tf_load_words(table + TF_WORDS);
            TF_UNROLL for (int i = 0; i < 4; i++)
                chosen[i] = (tf_signed)tf_look_up((tf_bytes)x[i], picks) > limit;
            *pile++ |= (tf_rows)tf_narrow(chosen) & bit;
        }
    }
    return nans;
}

/* Make a set for each lane of a probe. Its i-th pile has the i-th four rows of every strip. */
TF_INLINE void tf_turn_piles(const tf_rows *piles, size_t apart, tf_rows *sets)
{
    enum { GROUPS = TF_WORDS / 4 };
    tf_bytes v[GROUPS][4];
    TF_UNROLL for (int group = 0; group < GROUPS; group++) {
        TF_UNROLL for (int i = 0; i < 4; i++)
            v[group][i] = (tf_bytes)piles[(size_t)(i * GROUPS + group) * apart];
        tf_riffle(v[group], 4);
    }
    TF_UNROLL for (int lane = 0; lane < TF_WORDS; lane++)
        TF_UNROLL for (int group = 0; group < GROUPS; group++)
            __builtin_memcpy((char *)(sets + lane) + 16 * group,
                             (char *)&v[group][lane % 4] + 16 * (lane / 4), 16);
}

/* Returns whether it met a NaN that it was not told of. `piles` has as much room as `sets`. */
static inline int tf_probe_block(const tf_probes probes, const float *block, size_t n_rows,
                                 size_t n_features, int any_missing, tf_rows *piles, tf_rows *sets)
{
    const size_t apart = probes.n_windows + probes.n_probes;
    const size_t first_pile = any_missing ? 0 : probes.n_windows;
    tf_words nans = {0};
    for (size_t four = 0; four < TF_WORDS; four++) {
        tf_rows *own = piles + four * apart;
        for (size_t p = first_pile; p < apart; p++) own[p] = (tf_rows){0};
        for (size_t r = 4 * four; r < n_rows; r += TF_STRIP) {
            const tf_rows bit = tf_rows_of_strip(~(tf_bytes){0}, r / TF_STRIP);
            const size_t next = r + TF_STRIP < TF_BLOCK ? r + TF_STRIP
                                : r + 4 < TF_BLOCK      ? 4 * four + 4
                                                        : TF_BLOCK;
            const size_t ahead = (next - r) * n_features * sizeof *block;
            const float *rows[4];
            TF_UNROLL for (size_t i = 0; i < 4; i++)
                rows[i] = block + (r + i < n_rows ? r + i : r) * n_features;
            if (any_missing) tf_probe_rows(probes, rows, bit, ahead, 1, own);
            else nans |= tf_probe_rows(probes, rows, bit, ahead, 0, own);
        }
    }
    for (size_t p = first_pile; p < apart; p++)
        tf_turn_piles(piles + p, apart, sets + p * TF_WORDS);
    return tf_any_word(nans);
}

#endif
