/* Add the leaf values of some trees to the sums of a block of rows, in the order of the trees. */
#ifndef TF_SUMS_H
#define TF_SUMS_H

#include "tf_bitmaps.h"
#include "tf_lockstep.h"

#define TF_DOUBLES(n) double __attribute__((vector_size(8 * (n)), aligned(8), may_alias))

/* The leaves of a block in some trees, a column for each, as places of values from first_value on.
 * They are either `narrow`, with each row at its tf_place, or `wide`, in the order of the rows. */
typedef struct {
    const uint16_t *narrow;
    const uint32_t *wide;
    size_t pitch, n_trees, first_value;
} tf_leaves;

/* One pass over a block. Rows go in groups of up to eight, so n_rows is a multiple of that. */
typedef struct {
    tf_leaves leaves;
    size_t n_rows;
    const double *from; /* the sums so far, [n_rows][stride]; a stride of 0 suits the base */
    size_t stride;
    double *to; /* [n_rows][pitch] */
    size_t pitch;
    double divisor;
} tf_addition;

/* Add `n` parts of `type` for each row, from `column` on. `n` is a constant. Several rows go at a
 * time: enough sums to hide the latency of an addition, and few enough for 16 registers. */
#define TF_DEFINE_ADD(name, value, type, stored)                                                   \
    TF_INLINE void name(const tf_addition a, const value *values, size_t column, int n)            \
    {                                                                                              \
        typedef stored wide;                                                                       \
        typedef type part;                                                                         \
        const int rows = n == 1 ? 8 : n < 4 ? 4 : 2, n_sums = n * rows;                            \
        const size_t pitch = a.leaves.pitch, end = a.leaves.n_trees * pitch;                       \
        values += a.leaves.first_value + column;                                                   \
        for (size_t r = 0; r < a.n_rows; r += (size_t)rows) {                                      \
            part sum[2 * TF_MOST_PARTS];                                                           \
            TF_UNROLL for (int i = 0; i < n_sums; i++)                                             \
                sum[i] = ((const wide *)(a.from + (r + i / n) * a.stride + column))[i % n];        \
            if (n < 3 && a.leaves.narrow)                                                          \
                for (size_t at = tf_place(r); at < end; at += pitch)                               \
                    TF_UNROLL for (int i = 0; i < n_sums; i++) {                                   \
                        const uint16_t *four = a.leaves.narrow + at + tf_place(i / n / 4 * 4);     \
                        const size_t leaf = tf_opaque(tf_of_four(tf_load_four(four), i / n % 4));  \
                        sum[i] += ((const part *)(values + leaf))[i % n];                          \
                    }                                                                              \
            else                                                                                   \
                for (size_t at = r; at < end; at += pitch)                                         \
                    TF_UNROLL for (int i = 0; i < n_sums; i++) {                                   \
                        const size_t leaf = tf_of_pair(a.leaves.wide + at, i / n);                 \
                        sum[i] += ((const part *)(values + leaf))[i % n];                          \
                    }                                                                              \
            if (a.divisor != 1)                                                                    \
                TF_UNROLL for (int i = 0; i < n_sums; i++) sum[i] /= (value)a.divisor;             \
            TF_UNROLL for (int i = 0; i < n_sums; i++)                                             \
                ((wide *)(a.to + (r + i / n) * a.pitch + column))[i % n] = sum[i];                 \
        }                                                                                          \
    }

enum { TF_MOST_PARTS = 7, TF_WIDEST = TF_WORDS_BYTES / 8, TF_QUAD = TF_WIDEST < 4 ? TF_WIDEST : 4 };

TF_DEFINE_ADD(tf_add_floats, float, float, double)
TF_DEFINE_ADD(tf_add_doubles, double, double, double)
TF_DEFINE_ADD(tf_add_pairs, double, TF_DOUBLES(2), TF_DOUBLES(2))
TF_DEFINE_ADD(tf_add_quads, double, TF_DOUBLES(TF_QUAD), TF_DOUBLES(TF_QUAD))
TF_DEFINE_ADD(tf_add_vectors, double, TF_DOUBLES(TF_WIDEST), TF_DOUBLES(TF_WIDEST))

/* The columns are rounded up to whole vectors, which may spill into the next row of `to`. So the
 * last columns go first, and the spill is overwritten. Narrow leaves are so few that a cache line
 * of each stays in the nearest cache; the others are best fetched whole. */
static inline void tf_add_leaves(const tf_addition addition, const void *values, size_t n_values,
                                 size_t single)
{
    if (single)
        for (size_t k = 0; k < n_values; k++) tf_add_floats(addition, values, k, 1);
    else if (n_values == 1) tf_add_doubles(addition, values, 0, 1);
    else if (n_values == 2) tf_add_pairs(addition, values, 0, 1);
    else if (n_values <= TF_QUAD) tf_add_quads(addition, values, 0, 1);
    else
        for (size_t left = (n_values + TF_WIDEST - 1) / TF_WIDEST; left;) {
            const size_t parts = addition.leaves.narrow ? 2 - left % 2
                                 : left <= TF_MOST_PARTS ? left
                                                         : 4;
            left -= parts;
#define TF_CASE(n) case n: tf_add_vectors(addition, values, left * TF_WIDEST, n); break;
            switch (parts) {
                TF_CASE(1) TF_CASE(2) TF_CASE(3) TF_CASE(4) TF_CASE(5) TF_CASE(6) TF_CASE(7)
            }
#undef TF_CASE
        }
}

#endif
