/* Add the leaf values of some trees to the sums of a block of rows, in the order of the trees. */
#ifndef TF_SUMS_H
#define TF_SUMS_H

#include "tf_bitmaps.h"

#define TF_DOUBLES(n) double __attribute__((vector_size(8 * (n)), aligned(8), may_alias))

/* One pass over a block. Rows go in groups of up to eight, so n_rows is a multiple of that. */
typedef struct {
    const uint32_t *leaves; /* [n_trees][TF_BLOCK] */
    size_t n_trees, n_rows;
    const double *from; /* the sums so far, [n_rows][stride], or NULL */
    size_t stride;
    double *to; /* [n_rows][pitch] */
    size_t pitch;
    double divisor; /* or 0 */
} tf_addition;

/* `rows` rows of `vectors` vectors at a time: enough independent sums to hide the latency of an
 * addition, and few enough for the registers. */
#define TF_DEFINE_ADD(name, type, vectors, rows)                                                   \
    static inline void name(const tf_addition a, const double *values, size_t column)              \
    {                                                                                              \
        typedef type part;                                                                         \
        enum { N = vectors, SUMS = N * (rows) };                                                   \
        values += column;                                                                          \
        for (size_t r = 0; r < a.n_rows; r += rows) {                                              \
            const uint32_t *leaf = a.leaves + r;                                                   \
            part sum[SUMS];                                                                        \
            TF_UNROLL for (int i = 0; i < SUMS; i++) sum[i] = (part){0};                           \
            if (a.from)                                                                            \
                TF_UNROLL for (int i = 0; i < SUMS; i++)                                           \
                    sum[i] = ((const part *)(a.from + (r + i / N) * a.stride + column))[i % N];    \
            for (size_t t = 0; t < a.n_trees; t++, leaf += TF_BLOCK)                               \
                TF_UNROLL for (int i = 0; i < SUMS; i++)                                           \
                    sum[i] += ((const part *)(values + leaf[i / N]))[i % N];                       \
            if (a.divisor != 0)                                                                    \
                TF_UNROLL for (int i = 0; i < SUMS; i++) sum[i] /= a.divisor;                      \
            TF_UNROLL for (int i = 0; i < SUMS; i++)                                               \
                ((part *)(a.to + (r + i / N) * a.pitch + column))[i % N] = sum[i];                 \
        }                                                                                          \
    }

enum { TF_WIDEST = TF_WORDS_BYTES / 8, TF_QUAD = TF_WIDEST < 4 ? TF_WIDEST : 4 };

TF_DEFINE_ADD(tf_add_1, double, 1, 8)
TF_DEFINE_ADD(tf_add_2, TF_DOUBLES(2), 1, 8)
TF_DEFINE_ADD(tf_add_4, TF_DOUBLES(TF_QUAD), 4 / TF_QUAD, 2 * TF_QUAD)
TF_DEFINE_ADD(tf_add_8, TF_DOUBLES(TF_WIDEST), 8 / TF_WIDEST, TF_WIDEST)

/* A cache line of columns at a time. The last few are rounded up to a vector, which may spill into
 * the next row of `to`; so they go first, and the spill is overwritten. */
static inline void tf_add_leaves(const tf_addition addition, const double *values, size_t n_values)
{
    const size_t rest = n_values % 8, full = n_values - rest;
    if (rest > 4) tf_add_8(addition, values, full);
    else if (rest > 2) tf_add_4(addition, values, full);
    else if (rest == 2) tf_add_2(addition, values, full);
    else if (rest == 1) tf_add_1(addition, values, full);
    for (size_t k = 0; k < full; k += 8) tf_add_8(addition, values, k);
}

#endif
