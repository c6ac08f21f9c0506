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

#define TF_SIGN 0x80000000u
#define TF_LEAST_KEY 0x007fffffu /* of -infinity; NaN lies beyond these two */
#define TF_GREATEST_KEY 0xff800000u

static inline uint32_t tf_key(tf_feature feature)
{
#ifdef TF_INT16_FEATURES
    return (uint32_t)((int32_t)feature + 32769);
#else
    const union {
        float number;
        uint32_t bits;
    } x = {feature};
    return x.bits ^ ((0u - (x.bits >> 31)) | TF_SIGN);
#endif
}

/* Column c has its key in slot 1 + c. A split that sends NaN right names the same slot with the top
 * bit set, which is filled, and looked at, only in a row with NaN. Returns the mask for slots. */
static inline uint32_t tf_row_keys(const tf_forest *forest, const tf_feature *restrict row,
                                   uint32_t *restrict keys)
{
    const tf_lockstep *layout = forest->nodes;
    const uint32_t *columns = layout->columns, top = 1u << (layout->slot_bits - 1);
    const size_t n = layout->n_columns;
    int missing = 0;
    keys[0] = 0;
    if (n == forest->n_features) /* this loop vectorises */
        for (size_t c = 0; c < n; c++) keys[1 + c] = tf_key(row[c]), missing |= -TF_IS_NAN(row[c]);
    else
        for (size_t c = 0; c < n; c++)
            keys[1 + c] = tf_key(row[columns[c]]), missing |= TF_IS_NAN(row[columns[c]]);
    if (!missing) return top - 1;
    for (size_t c = 1; c <= n; c++) {
        const uint32_t nan = 0u - (keys[c] - TF_LEAST_KEY > TF_GREATEST_KEY - TF_LEAST_KEY);
        keys[top + c] = keys[c] | nan;
        keys[c] &= ~nan;
    }
    return 2 * top - 1;
}

/* Hide a value's origin from GCC, which otherwise spends three instructions on what one does. */
static inline size_t tf_opaque(size_t value)
{
#ifdef __GNUC__
    __asm__("" : "+r"(value));
#endif
    return value;
}

typedef struct {
    const tf_node *nodes;
    const uint32_t *keys;
    uint32_t mask, shift;
} tf_stepper;

/* The node after `at`. */
static inline size_t tf_step(tf_stepper s, size_t at)
{
    const uint32_t link = s.nodes[at].link;
    const size_t left = tf_opaque(at + (link >> s.shift));
    return left + (s.nodes[at].threshold < s.keys[link & s.mask]);
}

/* The leaf of one tree, from the row itself: one walk does not repay making all keys. */
static inline uint32_t tf_walk_alone(const tf_forest *forest, const tf_feature *row, size_t tree)
{
    const tf_lockstep *layout = forest->nodes;
    const uint32_t *columns = layout->n_columns == forest->n_features ? NULL : layout->columns;
    const uint32_t shift = (uint32_t)layout->slot_bits, top = 1u << (shift - 1);
    const tf_node *nodes = layout->nodes;
    size_t at = layout->roots[tree];
    /* Or each step might wait for memory in turn. */
    for (size_t c = 0; !columns && c < forest->n_features; c += 16) TF_PREFETCH(row + c);
    for (uint32_t link; (link = nodes[at].link) != 0;) {
        const size_t column = (size_t)(link & (top - 1)) - 1;
        const size_t left = tf_opaque(at + (link >> shift));
        const tf_feature *x = row + (columns ? columns[column] : column);
        if (TF_LIKELY(!TF_IS_NAN(*x))) at = left + (nodes[at].threshold < tf_key(*x));
        else at = left + ((link & top) != 0);
    }
    return nodes[at].threshold;
}

/* Up to four trees, whose walks stay in registers: so few wait for each step, not for the CPU. */
static inline void tf_walk_few(const tf_lockstep *layout, tf_stepper s, const uint32_t *trees,
                               size_t n, uint32_t *leaves)
{
    size_t at[4];
    uint32_t walking = 1;
    TF_UNROLL_BY(4) for (size_t i = 0; i < 4; i++) at[i] = layout->roots[trees[i < n ? i : 0]];
    for (size_t steps = layout->steps[trees[0]]; walking; steps = 2) {
        for (size_t step = 0; step < steps; step++)
            TF_UNROLL_BY(4) for (size_t i = 0; i < 4; i++) at[i] = tf_step(s, at[i]);
        walking = 0;
        TF_UNROLL_BY(4) for (size_t i = 0; i < 4; i++) walking |= s.nodes[at[i]].link;
    }
    TF_UNROLL_BY(4) for (size_t i = 0; i < 4; i++)
        leaves[trees[i < n ? i : 0]] = s.nodes[at[i]].threshold;
}

/* Memory to ask for meanwhile. A few lines with each step keep no load waiting. */
typedef struct {
    uintptr_t next, end;
} tf_ahead;

static inline void tf_walk_many(const tf_lockstep *layout, tf_stepper s, const uint32_t *trees,
                                size_t n, uint32_t *leaves, uint32_t *at, tf_ahead ahead)
{
    uint32_t walking = 1;
    for (size_t i = 0; i < n; i++) at[i] = layout->roots[trees[i]];
    for (size_t steps = layout->steps[trees[0]]; walking; steps = 2) {
        for (size_t step = 0; step < steps; step++) {
            for (int line = 0; line < 8 && ahead.next < ahead.end; line++, ahead.next += 64)
                TF_PREFETCH((const void *)ahead.next);
            TF_UNROLL_BY(4) for (size_t i = 0; i < n; i++) {
                at[i] = (uint32_t)tf_step(s, at[i]);
#ifndef __x86_64__ /* these run far enough ahead by themselves */
                TF_PREFETCH(s.nodes + at[i]);
#endif
            }
        }
        walking = 0;
        for (size_t i = 0; i < n; i++) {
            walking |= s.nodes[at[i]].link;
            leaves[trees[i]] = s.nodes[at[i]].threshold;
        }
    }
}

/* Its words of scratch: the nodes of tf_walk_many, the mask (0 until there are keys), the keys. */
static inline void tf_walk_lockstep(const tf_forest *forest, const tf_feature *row, size_t first,
                                    size_t count, uint32_t *scratch)
{
    const tf_lockstep *layout = forest->nodes;
    const uint32_t *trees = forest->order + first;
    uint32_t *at = scratch + forest->n_trees, *mask = at + layout->interleave;
    if (first == 0) *mask = 0;
    if (count == 1) {
        scratch[*trees] = tf_walk_alone(forest, row, *trees);
        return;
    }
    if (*mask == 0) *mask = tf_row_keys(forest, row, mask + 1);

    const tf_stepper s = {layout->nodes, mask + 1, *mask, (uint32_t)layout->slot_bits};
    /* In a table the next row follows, and a wide one takes as long to fetch as to answer. */
    const size_t wide_bytes = layout->n_columns == forest->n_features && forest->n_features > 128
                                  ? forest->n_features * sizeof *row : 0;
    tf_ahead ahead = {(uintptr_t)row + wide_bytes, (uintptr_t)row + 2 * wide_bytes};
    for (size_t n; count; trees += n, count -= n, ahead.end = 0) {
        n = count < layout->interleave ? count : layout->interleave;
        if (n <= 4) tf_walk_few(layout, s, trees, n, scratch);
        else tf_walk_many(layout, s, trees, n, scratch, at, ahead);
    }
}

#endif
