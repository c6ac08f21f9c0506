/* The baseline of Tree Framing: every node, split or leaf, is a full record in one array. */
#ifndef TF_NAIVE_H
#define TF_NAIVE_H

#include "tf_forest.h"

typedef struct {
    tf_threshold threshold;
    uint32_t feature, left, right, leaf;
    uint8_t is_leaf, missing_left;
} tf_naive_node;

typedef struct {
    const uint32_t *roots;
    const tf_naive_node *nodes;
} tf_naive_tables;

static void tf_walk_naive(const tf_forest *forest, const tf_feature *row, size_t first,
                          size_t count, uint32_t *scratch)
{
    const tf_naive_tables *tables = forest->nodes;
    for (size_t i = first; i < first + count; i++) {
        const uint32_t t = forest->order[i];
        const tf_naive_node *node = tables->nodes + tables->roots[t];
        while (!node->is_leaf) {
            const tf_feature x = row[node->feature];
            if (x <= node->threshold || (TF_IS_NAN(x) && node->missing_left))
                node = tables->nodes + node->left;
            else
                node = tables->nodes + node->right;
        }
        scratch[t] = node->leaf * (uint32_t)forest->stride;
    }
}

#endif
