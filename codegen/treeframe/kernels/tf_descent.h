/* Take a block of rows down the trees: the blocked and the sliced layouts.
 *
 * A sliced split costs the same however few rows reach it, so only the likely top of each tree is
 * sliced. Below that, rows walk. The blocked layout is the case with no top at all. */
#ifndef TF_DESCENT_H
#define TF_DESCENT_H

#include "tf_levels.h"
#include "tf_probes.h"
#include "tf_sliced.h"
#include "tf_sums.h"
#include "tf_walkers.h"

enum { TF_FIXED_SETS = 3 }; /* come first: two empty ones and a full one */

typedef struct {
    uint32_t places, coarse; /* where its part of these tables starts; `missing` is like `coarse` */
    uint32_t n_eights, n_twigs; /* no eights of exits mean no top */
    uint32_t first;      /* its part of `exits`, or if `whole` of `values` */
    uint32_t walks;      /* whether it has forks */
    uint32_t steps;      /* that most rows still have to walk after the exit */
    uint32_t first_fork;
} tf_top;

/* If `whole`, all trees are sliced down to their leaves, and have values in the order of their
 * exits. Each run of block_trees has so few that 16 bits can count them. Otherwise `exits` says
 * where a row stands after a top. If `levelled`, there are level tables, and no sets or forks. */
typedef struct {
    size_t n_windows, n_probes, n_quads, n_searches, n_columns, n_bitmaps, most_eights;
    size_t direct;      /* whether tests read direct sets */
    size_t whole, levelled;
    size_t small_exits; /* if not 0, each tree has so many in `small_values` */
    size_t block_trees; /* whose leaves are found before their values are added */
    size_t pitch;       /* words from one column of keys, or of leaves, to the next */
    size_t work_bytes;
    const tf_window *windows;
    const tf_quad *quads;
    const tf_search *searches;
    const int8_t *digits;
    const uint32_t *thresholds;
    const tf_top *tops;
    const uint16_t *places, *coarse, *missing;
    const uint32_t *exits;
    const tf_fork *forks;
    const uint8_t *nan_right; /* per fork */
    const tf_rungs *rungs; /* per tree */
    const tf_level *levels;
    const uint16_t *level_tables;
    const tf_run *runs;
    const void *values;
    const uint32_t *small_values; /* [value][tree], as tf_small_trees has them */
} tf_blocks;

typedef struct {
    const tf_forest *forest;
    const tf_blocks *blocks;
    size_t n_rows; /* of this block, rounded up to a multiple of 8 */
    int any_missing;
    int32_t *keys;
    uint32_t *leaves;
    tf_rows *bitmaps, *claimants, *unions, *piles;
    tf_feature *room; /* for the coder */
    tf_walkers walkers;
    double *sums, *outputs;
} tf_work;

/* Share out `memory`, which has work_bytes, and after them a block of columns for any coder. */
static inline tf_work tf_start_work(const tf_forest *forest, const tf_blocks *blocks, void *memory)
{
    const size_t seats = blocks->block_trees * blocks->pitch;
    tf_work work = {.forest = forest, .blocks = blocks};
    work.keys = (int32_t *)((char *)memory + -(uintptr_t)memory % 64);
    work.leaves = (uint32_t *)work.keys + blocks->n_columns * blocks->pitch;
    work.walkers = (tf_walkers){0, work.leaves + seats, work.leaves + 2 * seats};
    work.sums = (double *)(work.leaves + 3 * seats);
    work.outputs = work.sums + forest->stride * TF_BLOCK;
    work.bitmaps = (tf_rows *)(work.outputs + (forest->n_values + 8) * TF_BLOCK);
    work.claimants = work.bitmaps + blocks->n_bitmaps;
    work.unions = work.claimants + 8 * blocks->most_eights;
    work.piles = work.unions + blocks->most_eights + 7;
    work.room = (tf_feature *)(work.piles + (blocks->n_windows + blocks->n_probes) * TF_WORDS);
    work.bitmaps[0] = work.bitmaps[1] = (tf_rows){0};
    work.bitmaps[2] = work.claimants[0] = ~(tf_rows){0};
    return work;
}

/* Make the keys and the tables of sets. Returns 0 on meeting a NaN that it was not told of. */
static inline int tf_prepare(const tf_work *work, const tf_feature *rows, size_t n_rows)
{
    const tf_blocks *blocks = work->blocks;
    const size_t n_features = work->forest->n_features;
    const size_t n_strips = (n_rows + 2 * TF_STRIP - 1) / (2 * TF_STRIP) * 2; /* they go in twos */
    const int any_missing = work->any_missing;
    const tf_probes probes = {blocks->windows, blocks->n_windows, blocks->n_probes,
                              blocks->thresholds};
    int met_nan = probes.n_windows &&
                  tf_probe_block(probes, (const void *)rows, n_rows, n_features, any_missing,
                                 work->piles, work->bitmaps + TF_FIXED_SETS);
    met_nan |=
        tf_fill_columns(blocks->quads, blocks->n_quads, rows, n_rows, n_features, work->keys);
    if (met_nan && !any_missing) return 0;
    for (size_t c = 0; any_missing && c + 1 < blocks->n_columns; c++)
        tf_mark_missing((tf_signed *)(work->keys + c * blocks->pitch));
    /* Wide rows take as long to fetch as to rank, so large caches get the next block meanwhile. */
    const int fetch = TF_WORDS == 16 && n_features > 256 && n_features < 2 * blocks->n_searches;
    const size_t lines = fetch ? n_rows * n_features * sizeof *rows / 64 / blocks->n_searches : 0;
    uintptr_t ahead = (uintptr_t)(rows + n_rows * n_features);
    for (size_t i = 0; i < blocks->n_searches; i++) {
        for (size_t k = 0; k < lines; k++, ahead += 64) TF_PREFETCH((const void *)ahead);
        const tf_search *search = blocks->searches + i;
        const tf_signed *keys = (const tf_signed *)(work->keys + search->column);
        tf_bytes ranks[16];
        tf_rank(search, blocks->digits, blocks->thresholds, keys, n_strips, ranks);
#if TF_WORDS_BYTES == 64
        if (blocks->levelled) {
            tf_keep_ranks(search, ranks, n_strips, any_missing ? keys : NULL,
                          (tf_halves *)work->bitmaps + search->bitmaps);
            continue;
        }
#endif
        if (any_missing) work->bitmaps[search->bitmaps] = tf_rows_missing(keys);
        tf_tabulate(search, ranks, n_strips, work->bitmaps + search->bitmaps);
    }
    return 1;
}

/* Each row's exit from a tree's top, as tf_exits gives it. */
static inline void tf_leave_top(const tf_work *work, const tf_top *top, uint16_t scale,
                                uint16_t offset, tf_halves *exits)
{
    const tf_blocks *blocks = work->blocks;
    const tf_slices slices = {blocks->places + top->places, blocks->coarse + top->coarse,
                              blocks->missing + top->coarse, top->n_eights, top->n_twigs};
    tf_rows planes[TF_EXIT_PLANES];
    TF_UNROLL for (int kind = 0; kind < 4; kind++) /* a loop of its own for each */
        if (kind == 2 * (int)blocks->direct + work->any_missing)
            tf_decide(slices, work->bitmaps, kind / 2, kind % 2, work->claimants, work->unions,
                      planes);
    tf_exits(&slices, work->unions, planes, scale, offset, exits);
}

/* Where each row stands after a tree's top. */
static inline void tf_seat_rows(const tf_work *work, const tf_top *top, uint32_t *restrict seats)
{
    const uint32_t *restrict standing = work->blocks->exits + top->first;
    tf_halves exits[16];
    if (top->n_eights == 0) {
        for (size_t r = 0; r < TF_BLOCK; r++) seats[r] = *standing;
        return;
    }
    tf_leave_top(work, top, 1, 0, exits);
    for (size_t first = 0, n = work->n_rows; first < n; first += 2 * TF_WORDS)
        TF_UNROLL for (size_t r = 0; r < 2 * TF_WORDS; r += 4) {
            const tf_four four = tf_load_four((const uint16_t *)exits + first + tf_place(r));
            TF_UNROLL for (int i = 0; i < 4; i++)
                seats[first + r + i] = (uint32_t)tf_opaque(standing[tf_of_four(four, i)]);
        }
}

/* The leaves of `count` trees, which must lie within one run of block_trees. */
static inline tf_leaves tf_find_leaves(const tf_work *work, size_t first, size_t count)
{
    const tf_blocks *blocks = work->blocks;
#if TF_WORDS_BYTES == 64
    if (blocks->levelled) {
        for (size_t t = 0; t < count; t++) {
            const tf_rungs own = blocks->rungs[first + t];
            const tf_ladder ladder = {blocks->levels + own.levels,
                                      blocks->level_tables + 3 * 64 * (size_t)own.tables,
                                      blocks->runs + own.runs, (tf_halves *)work->bitmaps};
            tf_descend_levels(ladder, work->n_rows, work->any_missing, own.values,
                              (uint32_t)work->forest->stride,
                              (tf_words *)(work->leaves + t * blocks->pitch));
        }
        return (tf_leaves){NULL, work->leaves, blocks->pitch, count, 0};
    }
#endif
    const tf_top *top = blocks->tops + first, *end = top + count;
    if (blocks->whole) {
        const tf_leaves leaves = {(uint16_t *)work->leaves, NULL, TF_BLOCK + 32, count, top->first};
        for (uint16_t *exits = (uint16_t *)work->leaves; top < end; top++, exits += leaves.pitch)
            tf_leave_top(work, top, (uint16_t)work->forest->stride,
                         (uint16_t)(top->first - leaves.first_value), (tf_halves *)exits);
        return leaves;
    }
    const size_t first_seat = first % blocks->block_trees * blocks->pitch;
    const tf_ground ground = {blocks->forks, work->any_missing ? blocks->nan_right : NULL,
                              work->keys, work->leaves};
    tf_walkers walkers = work->walkers;
    for (size_t seat = first_seat; top < end; top++, seat += blocks->pitch) {
        const tf_words *at = (const tf_words *)(work->leaves + seat);
        tf_seat_rows(work, top, work->leaves + seat);
        for (size_t step = 0; step < top->steps; step++)
            tf_step_in_place(ground, top->first_fork, seat, work->n_rows);
        for (size_t r = 0, n = top->walks ? work->n_rows : 0; r < n; r += TF_WORDS)
            tf_enlist(&walkers, *at++, tf_lane_numbers() + (uint32_t)(seat + r));
    }
    tf_walk_out(ground, walkers);
    return (tf_leaves){NULL, work->leaves + first_seat, blocks->pitch, count, 0};
}

#endif
