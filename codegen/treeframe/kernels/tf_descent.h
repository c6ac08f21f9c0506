/* Take a block of rows down the trees: the blocked and the sliced layouts.
 *
 * A sliced split costs the same however few rows reach it, so only the likely top of each tree is
 * sliced. Below that, rows walk the lockstep layout's nodes, many at once and without branches.
 * The blocked layout is the case with no top at all. */
#ifndef TF_DESCENT_H
#define TF_DESCENT_H

#include "tf_sliced.h"

typedef enum {
    TF_TO_VALUES, /* exit i is the leaf with values at first + i * stride */
    TF_TO_LEAVES, /* exit i is the leaf with values at exits[first + i] */
    TF_TO_NODES   /* exit i is node exits[first + i] */
} tf_exit_kind;

typedef struct {
    uint32_t splits, n_splits, kind, first;
    uint32_t steps; /* that most rows still have to walk after the exit */
} tf_top;

/* Four adjacent features, which one load fetches. Those that no walk needs share spare slots. */
typedef struct {
    uint32_t feature, n_searches, slots[4];
} tf_quad;

typedef struct {
    size_t n_quads, n_slots, n_bitmaps, most_splits;
    size_t block_trees; /* whose leaves are found before their values are added */
    size_t work_bytes;
    const tf_quad *quads;
    const tf_search *searches; /* in the order of the quads */
    const uint32_t *thresholds;
    const tf_top *tops;
    const tf_split *splits;
    const uint32_t *missing; /* per split */
    const uint32_t *exits;
    const double *values; /* those of the forest, and then those of TF_TO_VALUES */
} tf_blocks;

/* One row on its way down one tree. */
typedef struct {
    uint32_t node, leaf; /* leaves[leaf] is to get the result */
} tf_walker;

typedef struct {
    const tf_forest *forest;
    const tf_blocks *blocks;
    size_t n_rows; /* of this block, rounded up to a multiple of 8 */
    int any_missing;
    uint32_t *keys, *leaves, *scratch;
    tf_rows *bitmaps, *beyond;
    tf_walker *walkers;
    double *sums, *means;
} tf_work;

/* Share out `memory`, which has work_bytes. */
static inline tf_work tf_start_work(const tf_forest *forest, const tf_blocks *blocks, void *memory)
{
    tf_work work = {.forest = forest, .blocks = blocks};
    work.keys = (uint32_t *)((char *)memory + -(uintptr_t)memory % 64);
    work.leaves = work.keys + blocks->n_slots * TF_COLUMN_WORDS;
    work.walkers = (tf_walker *)(work.leaves + blocks->block_trees * TF_BLOCK);
    work.sums = (double *)(work.walkers + blocks->block_trees * TF_BLOCK);
    work.means = work.sums + forest->stride * TF_BLOCK;
    work.bitmaps = (tf_rows *)(work.means + forest->stride * TF_BLOCK);
    work.beyond = work.bitmaps + blocks->n_bitmaps;
    work.scratch = (uint32_t *)(work.beyond + blocks->most_splits + 9);
    for (size_t r = 0; r < TF_BLOCK; r++) work.keys[r] = 0;
    work.bitmaps[0] = (tf_rows){0};
    return work;
}

/* Make the keys and the tables of sets. Returns 0 on meeting a NaN that it was not told of. */
static inline int tf_prepare(const tf_work *work, const tf_feature *rows, size_t n_rows)
{
    const tf_blocks *blocks = work->blocks;
    const size_t n_features = work->forest->n_features;
    const tf_search *search = blocks->searches;
    for (const tf_quad *quad = blocks->quads; quad < blocks->quads + blocks->n_quads; quad++) {
        tf_words *columns[4];
        tf_rows missing[4];
        for (size_t i = 0; i < 4; i++) columns[i] = tf_column(work->keys, quad->slots[i]);
        if (tf_fill_columns(rows + quad->feature, n_rows, n_features, columns) > work->any_missing)
            return 0;
        for (size_t i = 0; work->any_missing && i < 4 && i < n_features; i++)
            missing[i] = tf_mark_missing(columns[i]);
        for (size_t i = 0; i < quad->n_searches; i++, search++) {
            if (work->any_missing) work->bitmaps[search->bitmaps] = missing[search->column];
            tf_tabulate(search, blocks->thresholds, columns[search->column], work->bitmaps);
        }
    }
    return 1;
}

/* What a step needs, copied so that the compiler need not fear that stores change it. */
typedef struct {
    const tf_node *nodes;
    const uint32_t *keys;
    uint32_t spacing, mask, shift;
} tf_stepper;

TF_INLINE tf_stepper tf_stepper_of(const tf_work *work)
{
    const tf_lockstep *lockstep = work->forest->nodes;
    const uint32_t shift = (uint32_t)lockstep->slot_bits;
    const uint32_t mask = (1u << shift) - (work->any_missing ? 1 : 2); /* else only first slots */
    return (tf_stepper){lockstep->nodes, work->keys, tf_opaque(TF_COLUMN_WORDS), mask, shift};
}

TF_INLINE uint32_t tf_step_row(tf_stepper s, uint32_t at, size_t row)
{
    return tf_step(s.nodes, at, s.keys + row, s.spacing, s.mask, s.shift);
}

/* Take blind steps from the nodes in one tree's part of `leaves`; then list who must go on. */
static inline size_t tf_walk_on(const tf_work *work, size_t tree, size_t steps, size_t n_walkers)
{
    const tf_stepper s = tf_stepper_of(work);
    const size_t n_rows = work->n_rows;
    uint32_t *at = work->leaves + tree * TF_BLOCK;
    tf_walker *walkers = work->walkers;

    for (size_t step = 0; step < steps; step++)
        for (size_t r = 0; r < n_rows; r += 8)
            TF_UNROLL for (size_t i = 0; i < 8; i++) at[r + i] = tf_step_row(s, at[r + i], r + i);
    TF_UNROLL_BY(4) for (size_t r = 0; r < n_rows; r++) {
        const tf_node node = s.nodes[at[r]];
        walkers[n_walkers] = (tf_walker){at[r], (uint32_t)(tree * TF_BLOCK + r)};
        n_walkers += node.link != 0;
        at[r] = node.threshold;
    }
    return n_walkers;
}

/* Rounds of two steps, after each of which the walkers that have arrived drop out. */
static inline void tf_walk_out(const tf_work *work, size_t n_walkers)
{
    const tf_stepper s = tf_stepper_of(work);
    uint32_t *leaves = work->leaves;
    tf_walker *walkers = work->walkers;

    while (n_walkers) {
        size_t left = 0;
        for (int step = 0; step < 2; step++)
            TF_UNROLL_BY(4) for (size_t i = 0; i < n_walkers; i++) {
                walkers[i].node = tf_step_row(s, walkers[i].node, walkers[i].leaf % TF_BLOCK);
                TF_PREFETCH(s.nodes + walkers[i].node);
            }
        TF_UNROLL_BY(4) for (size_t i = 0; i < n_walkers; i++) {
            const tf_walker walker = walkers[i];
            const tf_node node = s.nodes[walker.node];
            leaves[walker.leaf] = node.threshold;
            walkers[left] = walker;
            left += node.link != 0;
        }
        n_walkers = left;
    }
}

/* Per row, what `top->kind` says of its exit. */
static inline void tf_leave_top(const tf_work *work, const tf_top *top, uint32_t *restrict out)
{
    const tf_blocks *blocks = work->blocks;
    const tf_split *splits = blocks->splits + top->splits;
    const uint32_t scale = top->kind == TF_TO_VALUES ? (uint32_t)work->forest->stride : 1;
    const uint32_t *restrict exits = blocks->exits;
    const size_t n = top->n_splits;

    if (n == 0) {
        const uint32_t only = top->kind == TF_TO_VALUES ? top->first : exits[top->first];
        for (size_t r = 0; r < TF_BLOCK; r++) out[r] = only;
        return;
    }
    if (work->any_missing)
        tf_decide(splits, blocks->missing + top->splits, n, work->bitmaps, work->beyond);
    else
        tf_decide(splits, NULL, n, work->bitmaps, work->beyond);
    tf_exits(work->beyond, n, scale, top->first, (tf_words *)out);
    if (top->kind != TF_TO_VALUES)
        TF_UNROLL_BY(8) for (size_t r = 0; r < TF_BLOCK; r++) out[r] = exits[out[r]];
}

/* Fill work->leaves, [count][TF_BLOCK], with places in blocks->values. */
static inline void tf_find_leaves(const tf_work *work, size_t first, size_t count)
{
    size_t n_walkers = 0;
    for (size_t t = 0; t < count; t++) {
        const tf_top *top = work->blocks->tops + first + t;
        tf_leave_top(work, top, work->leaves + t * TF_BLOCK);
        if (top->kind == TF_TO_NODES) n_walkers = tf_walk_on(work, t, top->steps, n_walkers);
    }
    tf_walk_out(work, n_walkers);
}

#endif
