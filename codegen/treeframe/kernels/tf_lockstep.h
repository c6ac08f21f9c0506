/* The lockstep layout: one row goes down many trees at once, without a branch on its features.
 *
 * The walks are independent, so the CPU overlaps their loads, and there is nothing to mispredict.
 * Features are compared as keys: unsigned integers in the order of the numbers they stand for. */
#ifndef TF_LOCKSTEP_H
#define TF_LOCKSTEP_H

#include "tf_forest.h"

/* The low `slot_bits` of `link` say which key to compare, and the rest how far ahead the left
 * child is. The right child follows the left. A leaf links to itself through key 0, which is 0
 * and exceeds nothing; its `threshold` is its place in the forest's values. */
typedef struct {
    uint32_t threshold, link;
} tf_node;

typedef struct {
    size_t n_columns, slot_bits;
    size_t interleave;       /* trees walked together */
    const uint32_t *columns; /* the features that get keys, ascending */
    const uint32_t *roots;
    const uint32_t *steps;   /* per tree: how many to take before looking for leaves */
    const tf_node *nodes;
} tf_lockstep;

/* Each column has two keys. They differ only for NaN, which the first sends left and the second
 * right; a split picks the one that it was trained with. */
#define TF_SLOT(column) (2 * (column) + 2)

static inline void tf_set_keys(const tf_feature *feature, uint32_t *keys)
{
#ifdef TF_INT16_FEATURES
    keys[0] = keys[1] = (uint32_t)((int32_t)*feature + 32769);
#else
    const union {
        float number;
        uint32_t bits;
    } x = {*feature};
    const uint32_t key = x.bits ^ ((0u - (x.bits >> 31)) | 0x80000000u);
    const uint32_t missing = 0u - ((int32_t)(x.bits & 0x7fffffffu) > 0x7f800000);
    keys[0] = key & ~missing;
    keys[1] = key | missing;
#endif
}

static inline void tf_row_keys(const tf_forest *forest, const tf_feature *restrict row,
                               uint32_t *restrict keys)
{
    const tf_lockstep *layout = forest->nodes;
    const size_t n = layout->n_columns;
    keys[0] = 0;
    if (n == forest->n_features) /* this loop vectorises */
        for (size_t c = 0; c < n; c++) tf_set_keys(row + c, keys + TF_SLOT(c));
    else
        for (size_t c = 0; c < n; c++) tf_set_keys(row + layout->columns[c], keys + TF_SLOT(c));
}

/* Hide a value's origin from GCC, which otherwise spends three instructions on what one does. */
static inline uint32_t tf_opaque(uint32_t value)
{
#ifdef __GNUC__
    __asm__("" : "+r"(value));
#endif
    return value;
}

/* The node after `at`. Slot s has its key at keys[s * spacing]. */
static inline uint32_t tf_step(const tf_node *nodes, size_t at, const uint32_t *keys,
                               uint32_t spacing, uint32_t mask, uint32_t shift)
{
    const uint32_t link = nodes[at].link, left = tf_opaque((uint32_t)at + (link >> shift));
    return left + (nodes[at].threshold < keys[(link & mask) * spacing]);
}

static inline void tf_walk_lockstep(const tf_forest *forest, const tf_feature *row, size_t first,
                                    size_t count, uint32_t *scratch)
{
    const tf_lockstep *layout = forest->nodes;
    const tf_node *nodes = layout->nodes;
    const uint32_t shift = (uint32_t)layout->slot_bits, mask = (1u << shift) - 1;
    uint32_t *keys = scratch + forest->n_trees, *at = keys + TF_SLOT(layout->n_columns);

    if (first == 0) tf_row_keys(forest, row, keys);
    for (const size_t end = first + count; first < end; first += layout->interleave) {
        const size_t n = end - first < layout->interleave ? end - first : layout->interleave;
        const uint32_t *trees = forest->order + first;
        uint32_t walking = 1;
        for (size_t i = 0; i < n; i++) at[i] = layout->roots[trees[i]];
        for (size_t steps = layout->steps[trees[0]]; walking; steps = 2) {
            for (size_t step = 0; step < steps; step++)
                TF_UNROLL_BY(4) for (size_t i = 0; i < n; i++) {
                    at[i] = tf_step(nodes, at[i], keys, 1, mask, shift);
                    TF_PREFETCH(nodes + at[i]);
                }
            walking = 0;
            for (size_t i = 0; i < n; i++) {
                walking |= nodes[at[i]].link;
                scratch[trees[i]] = nodes[at[i]].threshold;
            }
        }
    }
}

#endif
