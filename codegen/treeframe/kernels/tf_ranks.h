/* From a column of keys to the sets of rows above each of its feature's thresholds.
 *
 * 1. Each key is ranked among the thresholds. A split then asks whether rank >= q.
 * 2. The rank is cut into a coarse and a fine half, and for each half the sets of rows "at least
 *    j" are tabulated. Any split's rows follow from three entries, though the tables have only
 *    some 2 sqrt(thresholds). Where splits share their thresholds, each of those gets a direct
 *    set instead, made once from the three. */
#ifndef TF_RANKS_H
#define TF_RANKS_H

#include "tf_columns.h"
#include "tf_permutes.h"

/* The first `levels` bits of a rank come from counting thresholds, if n_counted is not 0, and else
 * from a binary search in `digits`. Each further two come from three thresholds side by side.
 * AVX-512 searches as tf_permutes.h says, with its heap in `digits`. */
typedef struct {
    uint32_t column; /* as the place of its keys */
    uint32_t bits, levels, n_counted;
    uint32_t fine_bits, n_direct;
    uint32_t digits, thresholds, bitmaps; /* where its part of these tables starts */
} tf_search;

enum { TF_MOST_LEVELS = 8 };

/* Both ways take two strips, which hide each other's latency. */
TF_INLINE void tf_count_below(const tf_signed *keys, const uint32_t *thresholds, size_t n,
                              tf_bytes ranks[2])
{
    tf_signed counts[8];
    TF_UNROLL for (int i = 0; i < 8; i++) counts[i] = keys[i] > (tf_signed)tf_words_of(*thresholds);
    TF_UNROLL_BY(1) for (size_t k = 1; k < n; k++)
        TF_UNROLL for (int i = 0; i < 8; i++)
            counts[i] += keys[i] > (tf_signed)tf_words_of(thresholds[k]);
    TF_UNROLL for (int s = 0; s < 2; s++) ranks[s] = -tf_narrow(counts + 4 * s);
}

/* Binary search with a byte for each row, since only bytes can be looked up quickly. So keys and
 * thresholds are compared as four digits with a sign, from the lowest up.
 *
 * A level has, for each digit, tables of 16 thresholds. An index picks from its own table and from
 * all before, so each holds its XOR with the one before. */
TF_INLINE void tf_search_digits(const tf_signed *keys, const int8_t *digits, size_t levels,
                                tf_bytes ranks[2])
{
    tf_bytes key[2][4];
    tf_octets index[2] = {{0}};
    TF_UNROLL for (int s = 0; s < 2; s++) {
        TF_UNROLL for (int i = 0; i < 4; i++)
            key[s][i] = (tf_bytes)(keys[4 * s + i] ^ 0x808080);
        tf_riffle(key[s], 4);
    }
    TF_UNROLL for (int level = 0; level < TF_MOST_LEVELS; level++) {
        const int n_tables = level < 4 ? 1 : 1 << (level - 4);
        tf_bytes above[2] = {{0}};
        if (level > 3 && (size_t)level == levels) break;
        TF_UNROLL for (int d = 0; d < 4; d++) {
            tf_bytes digit[2] = {{0}};
            TF_UNROLL for (int t = 0; t < n_tables; t++, digits += 16) {
                const tf_bytes table = tf_load_group(digits);
                TF_UNROLL for (int s = 0; s < 2; s++)
                    digit[s] ^=
                        level ? tf_look_up(table, (tf_bytes)(index[s] - (uint8_t)(16 * t))) : table;
            }
            TF_UNROLL for (int s = 0; s < 2; s++) { /* if lower digits are above, a tie is enough */
                const tf_bytes own = key[s][TF_BYTE(d)];
                if (d) above[s] = (tf_bytes)(tf_difference(own, digit[s]) > above[s]);
                else above[s] = (tf_bytes)(own > digit[s]);
            }
        }
        TF_UNROLL for (int s = 0; s < 2; s++) index[s] += index[s] - (tf_octets)above[s];
    }
    TF_UNROLL for (int s = 0; s < 2; s++) ranks[s] = (tf_bytes)index[s];
}

/* Two more bits for a vector of ranks, which come with room for them. */
TF_INLINE tf_words tf_descend(const uint32_t *thresholds, tf_signed keys, const tf_words *ranks)
{
    const void *from[TF_WORDS];
    tf_words own[4], rank = *ranks;
    TF_UNROLL for (int i = 0; i < TF_WORDS; i++)
        from[i] = thresholds + tf_of_pair((const uint32_t *)ranks, i);
    tf_load_columns(from, own);
    TF_UNROLL for (int i = 0; i < 3; i++) rank -= (tf_words)(keys > (tf_signed)own[i]);
    return rank;
}

/* Step 1, for the first `end` strips. `ranks` has the low bytes of all eight, and then the high. */
static inline void tf_rank(const tf_search *search, const int8_t *digits,
                           const uint32_t *thresholds, const tf_signed *keys, size_t end,
                           tf_bytes *ranks)
{
    const size_t levels = search->levels, n_counted = search->n_counted;
    digits += search->digits, thresholds += search->thresholds;
    for (size_t s = 0; n_counted && s < end; s += 2)
        tf_count_below(keys + 4 * s, thresholds, n_counted, ranks + s);
#if TF_WORDS_BYTES == 64
    if (!n_counted) tf_rank_by_heap(keys, digits, levels, thresholds, search->bits, end, ranks);
    return;
#endif
    for (size_t s = 0; !n_counted && s < end; s += 2)
        tf_search_digits(keys + 4 * s, digits, levels, ranks + s);
    if (levels == search->bits) return;

    tf_words words[32];
    for (size_t s = 0; s < end; s++) {
        tf_bytes v[4] = {{0}};
        v[TF_BYTE(0)] = ranks[s];
        tf_riffle(v, 2);
        TF_UNROLL for (int i = 0; i < 4; i++) words[4 * s + i] = (tf_words)v[i] << 2;
    }
    thresholds += n_counted ? 16 : 0;
    for (size_t bits = levels + 2; bits < search->bits; thresholds += (size_t)1 << bits, bits += 2)
        for (size_t i = 0; i < 4 * end; i++)
            words[i] = tf_descend(thresholds, keys[i], words + i) << 2;
    for (size_t i = 0; i < 4 * end; i++) words[i] = tf_descend(thresholds, keys[i], words + i);
    for (size_t s = 0; s < end; s++) {
        tf_bytes v[4];
        TF_UNROLL for (int i = 0; i < 4; i++) v[i] = (tf_bytes)words[4 * s + i];
        tf_riffle(v, 4);
        ranks[s] = v[TF_BYTE(0)], ranks[8 + s] = v[TF_BYTE(1)];
    }
}

TF_INLINE tf_bytes tf_strip_missing(const tf_signed *keys, size_t s)
{
    tf_signed missing[4];
    TF_UNROLL for (size_t i = 0; i < 4; i++) missing[i] = keys[4 * s + i] == TF_KEY_OF_NAN;
    return tf_narrow(missing);
}

static inline tf_rows tf_rows_missing(const tf_signed *keys)
{
    tf_rows rows = {0};
    for (size_t s = 0; s < 8; s++) rows |= tf_rows_of_strip(tf_strip_missing(keys, s), s);
    return rows;
}

/* Step 2. After the rows with NaN come the fine table, the coarse one, an empty set and the direct
 * ones. */
static inline void tf_tabulate(const tf_search *search, tf_bytes *ranks, size_t n_strips,
                               tf_rows *sets)
{
    const size_t bits = search->bits, fine_bits = search->fine_bits, n_direct = search->n_direct;
    tf_rows *fine = sets + 1, *coarse = fine + ((size_t)1 << fine_bits);
    tf_rows *direct = coarse + ((size_t)1 << (bits - fine_bits)) + 1;
    tf_rows planes[TF_MAX_PLANES];

    for (size_t s = n_strips; s < 8; s++) ranks[s] = ranks[s + 8 * (bits > 8)] = (tf_bytes){0};
    if (bits <= 2) tf_to_planes(ranks, 2, planes);
    else if (bits <= 4) tf_to_planes(ranks, 4, planes);
    else tf_to_planes(ranks, 8, planes);
    if (bits > 8) tf_to_planes(ranks + 8, 8, planes + 8);
    tf_at_least(planes, fine_bits, fine);
    tf_at_least(planes + fine_bits, bits - fine_bits, coarse);
    direct[-1] = (tf_rows){0};
    for (size_t rank = 0; rank < n_direct; rank += 4) {
        const tf_rows at_least = coarse[rank >> fine_bits], above = coarse[(rank >> fine_bits) + 1];
        const tf_rows *part = fine + rank % ((size_t)1 << fine_bits);
        TF_UNROLL for (size_t i = 0; i < 4; i++) direct[rank + i] = above | (at_least & part[i]);
    }
}

#endif
