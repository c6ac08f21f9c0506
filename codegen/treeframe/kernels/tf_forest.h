/* What all layouts share: from the leaves that one row reaches to the forest's answer.
 *
 * Leaf values are added as doubles in the order of the trees, and the sum is divided by their
 * number. scikit-learn does just that, so the answer has its bits, on every CPU. */
#ifndef TF_FOREST_H
#define TF_FOREST_H

#include <stddef.h>
#include <stdint.h>

#ifdef __FAST_MATH__
#error "-ffast-math changes the sums and loses NaN; compile this file without it"
#endif

/* Hints, which a plain C99 compiler does without. */
#ifdef __GNUC__
#define TF_PRAGMA(text) _Pragma(#text)
#define TF_UNROLL_BY(n) TF_PRAGMA(GCC unroll n)
#define TF_PREFETCH(address) __builtin_prefetch(address)
#define TF_LIKELY(condition) __builtin_expect((condition), 1)
#define TF_INFINITY __builtin_inff()
#else
#include <math.h>
#define TF_UNROLL_BY(n)
#define TF_PREFETCH(address) (void)0
#define TF_LIKELY(condition) (condition)
#define TF_INFINITY INFINITY
#endif

#ifdef TF_INT16_FEATURES
typedef int16_t tf_feature;
#define TF_IS_NAN(x) 0
#else
typedef float tf_feature;
#define TF_IS_NAN(x) ((x) != (x))
#endif

typedef struct tf_forest tf_forest;

typedef struct {
    double least, most;
} tf_range;

/* A layout's part. For each tree t of order[first] to order[first + count - 1], it sets scratch[t]
 * to the place of the row's leaf in `values`. The words after the first n_trees are its own, and
 * last from one call to the next; `first` is 0 for a new row. */
typedef void tf_walk(const tf_forest *, const tf_feature *row, size_t first, size_t count,
                     uint32_t *scratch);

struct tf_forest {
    size_t n_features, n_trees, n_values;
    size_t stride;          /* doubles per leaf: n_values and padding */
    size_t scratch_words;
    const double *values;
    const tf_range *ranges; /* [n_values][n_trees + 2]; see tf_ranges */
    const uint32_t *order;  /* in which the trees are walked */
    const void *nodes;      /* the layout's tables */
    tf_walk *walk;
};

static inline void tf_mean_columns(const tf_forest *forest, const uint32_t *leaves, size_t column,
                                   size_t width, double *out)
{
    const double *values = forest->values + column;
    double sum[8] = {0};
    for (size_t t = 0; t < forest->n_trees; t++)
        for (size_t k = 0; k < width; k++) sum[k] += values[leaves[t] + k];
    for (size_t k = 0; k < width; k++) out[k] = sum[k] / (double)forest->n_trees;
}

static inline void tf_predict(const tf_forest *forest, const tf_feature *row, double *out,
                              uint32_t *scratch)
{
    const size_t n = forest->n_values;
    size_t k = 0;
    forest->walk(forest, row, 0, forest->n_trees, scratch);
    /* Constant widths keep the sums in registers. */
    for (; k + 8 <= n; k += 8) tf_mean_columns(forest, scratch, k, 8, out + k);
    for (; k + 2 <= n; k += 2) tf_mean_columns(forest, scratch, k, 2, out + k);
    if (k < n) tf_mean_columns(forest, scratch, k, 1, out + k);
}

/* The first column with the greatest mean. */
static inline int64_t tf_best(const double *means, size_t n)
{
    size_t best = 0;
    double greatest = means[0];
    for (size_t k = 1; k < n; k++) {
        best = means[k] > greatest ? k : best;
        greatest = means[k] > greatest ? means[k] : greatest;
    }
    return (int64_t)best;
}

/* Each tree's least and greatest leaf in one column. Then their sums, made wider than any rounding
 * error; then how many trees a typical row needs to move either sum by 1, with some to spare. */
static inline const tf_range *tf_ranges(const tf_forest *forest, size_t column)
{
    return forest->ranges + (forest->n_trees + 2) * column;
}

/* Whether column `column` of tf_predict's answer is at least `threshold`.
 *
 * `sum` brackets the final sum, and closes in with each tree, so an early verdict is certain. A row
 * too near to call takes the exact mean. Each round walks the trees that should settle the row. */
static inline int tf_accept(const tf_forest *forest, const tf_feature *row, size_t column,
                            double threshold, uint32_t *scratch)
{
    const size_t n_trees = forest->n_trees;
    const tf_range *range = tf_ranges(forest, column), pace = range[n_trees + 1];
    const double needed = threshold * (double)n_trees, step = range[0].most - range[0].least;
    tf_range sum = range[n_trees];
    double mean;

    for (size_t done = 0, count = 1;; count = 4 + done / 2) {
        const double to_reject = (sum.most - needed + step) * pace.most;
        const double to_accept = (needed - sum.least + step) * pace.least;
        const double likely = to_reject < to_accept ? to_reject : to_accept;
        if (sum.most < needed) return 0;
        if (sum.least > needed) return 1;
        if (done == n_trees) break;
        if (likely > (double)(int)count) count = likely < 65536 ? (size_t)(int)likely : n_trees;
        if (count == 2 || count == 3) count = 4; /* which take no longer */
        if (count > n_trees - done) count = n_trees - done;
        forest->walk(forest, row, done, count, scratch);
        for (const size_t end = done + count; done < end; done++) {
            const size_t t = forest->order[done];
            const double value = forest->values[scratch[t] + column];
            sum.least += value - range[t].least;
            sum.most += value - range[t].most;
        }
    }
    tf_mean_columns(forest, scratch, column, 1, &mean);
    return mean >= threshold;
}

#endif
