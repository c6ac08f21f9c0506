/* The native layouts of Tree Framing: a loop over an array of splits. A leaf has no node; its
 * row of values stands in its parent's child slot. The generator defines the narrowest types for
 * tf_threshold, tf_child and tf_feature_index. The optimised layout differs only in node order. */
#ifndef TF_NATIVE_H
#define TF_NATIVE_H

#include "tf_forest.h"

enum { TF_LEFT_IS_LEAF = 1, TF_RIGHT_IS_LEAF = 2, TF_MISSING_LEFT = 4 };

typedef struct {
    tf_threshold threshold;
    tf_child left, right; /* counted from the tree's first split, or from its first leaf */
    tf_feature_index feature;
    uint8_t flags;
} tf_native_node;

typedef struct {
    const uint32_t *first_splits, *first_leaves;
    const tf_native_node *nodes;
} tf_native_tables;

static inline uint32_t tf_native_leaf(const tf_native_node *nodes, const tf_feature *row)
{
    for (const tf_native_node *node = nodes;;) {
        const tf_feature x = row[node->feature];
        if (x <= node->threshold || (TF_IS_NAN(x) && node->flags & TF_MISSING_LEFT)) {
            if (node->flags & TF_LEFT_IS_LEAF) return node->left;
            node = nodes + node->left;
        } else {
            if (node->flags & TF_RIGHT_IS_LEAF) return node->right;
            node = nodes + node->right;
        }
    }
}

static void tf_walk_native(const tf_forest *forest, const tf_feature *row, size_t first,
                           size_t count, uint32_t *scratch)
{
    const tf_native_tables *tables = forest->nodes;
    for (size_t i = first; i < first + count; i++) {
        const uint32_t t = forest->order[i];
        const uint32_t leaf = tf_native_leaf(tables->nodes + tables->first_splits[t], row);
        scratch[t] = (tables->first_leaves[t] + leaf) * (uint32_t)forest->stride;
    }
}

#endif
