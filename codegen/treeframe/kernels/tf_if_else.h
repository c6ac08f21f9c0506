/* The if-else layouts of Tree Framing: each tree is a function that returns a row of values. */
#ifndef TF_IF_ELSE_H
#define TF_IF_ELSE_H

#include "tf_forest.h"

/* After a label: GCC moves the code there away from that of all the kernels. */
#if defined(__GNUC__) && !defined(__clang__)
#define TF_COLD __attribute__((cold))
#else
#define TF_COLD
#endif

typedef uint32_t tf_tree(const tf_feature *x);

static tf_tree *const tf_trees[TF_N_TREES];

static void tf_walk_if_else(const tf_forest *forest, const tf_feature *row, size_t first,
                            size_t count, uint32_t *scratch)
{
    for (size_t i = first; i < first + count; i++) {
        const uint32_t t = forest->order[i];
        scratch[t] = tf_trees[t](row) * (uint32_t)forest->stride;
    }
}

#endif
