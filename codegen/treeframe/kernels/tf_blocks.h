/* Answer a job a block of rows at a time. */
#ifndef TF_BLOCKS_H
#define TF_BLOCKS_H

#include "tf_descent.h"
#include "tf_job.h"

#if TF_WORDS_BYTES == 64
/* As tf_add_trees, where the leaves are looked up in registers. */
static inline void tf_add_small(const tf_work *work, size_t first_tree, size_t n_trees,
                                size_t first_value, size_t width, const double *base,
                                double *restrict out, size_t pitch)
{
    const tf_forest *forest = work->forest;
    const tf_blocks *blocks = work->blocks;
    const size_t n_rows = work->n_rows, single = forest->single;
    const size_t words = blocks->small_exits * (single ? 1 : 2);
    tf_halves *exits = (tf_halves *)work->leaves;
    tf_doubles(*sums)[TF_BLOCK / 8] = (void *)work->sums;
    tf_small_trees trees = {(tf_bytes *)exits, NULL, 0, (n_rows + TF_STRIP - 1) / TF_STRIP};

    for (size_t k = 0; k < width; k++) tf_start_sums(base[k], single, sums[k]);
    for (size_t done = first_tree, end = done + n_trees; done < end; done += trees.n_trees) {
        trees.n_trees = tf_least(blocks->block_trees, end - done);
        for (size_t t = 0; t < trees.n_trees; t++)
            tf_leave_top(work, blocks->tops + done + t, 0, 0, exits + 8 * t);
        for (size_t k = 0; k < width; k++) {
            const size_t first = (first_value + k) * forest->n_trees + done;
            trees.values = blocks->small_values + first * words;
            tf_add_small_trees(trees, blocks->small_exits, single, sums[k]);
        }
    }
    for (size_t k = 0; k < width; k++)
        tf_finish_sums((double)forest->divisor, single, n_rows, sums[k]);
    const double *restrict columns = work->sums;
    if (pitch == 1) __builtin_memcpy(out, columns, n_rows * sizeof *out);
    else if (width == 2) /* this loop vectorises */
        for (size_t r = 0; r < n_rows; r++)
            out[2 * r] = columns[r], out[2 * r + 1] = columns[TF_BLOCK + r];
    else
        for (size_t k = 0; k < width; k++)
            for (size_t r = 0; r < n_rows; r++) out[r * pitch + k] = columns[k * TF_BLOCK + r];
}
#endif

/* Add `width` values of each of `n_trees` trees to `base`, for work->n_rows rows. They are written
 * `pitch` apart, perhaps with rubbish in the row after them. */
static inline void tf_add_trees(const tf_work *work, size_t first_tree, size_t n_trees,
                                size_t first_value, size_t width, const double *base, double *out,
                                size_t pitch)
{
#if TF_WORDS_BYTES == 64
    if (work->blocks->small_exits) {
        tf_add_small(work, first_tree, n_trees, first_value, width, base, out, pitch);
        return;
    }
#endif
    const tf_forest *forest = work->forest;
    const size_t most = work->blocks->block_trees, stride = width > 1 ? forest->stride : 1;
    const size_t value_bytes = forest->single ? sizeof(float) : sizeof(double);
    const char *values = (const char *)work->blocks->values + first_value * value_bytes;
    tf_addition add = {.n_rows = work->n_rows, .from = base, .to = work->sums, .pitch = stride,
                       .divisor = 1};
    for (size_t done = first_tree, end = done + n_trees, count; done < end; done += count) {
        count = tf_least(most - done % most, end - done);
        if (done + count == end)
            add.to = out, add.pitch = pitch, add.divisor = (double)forest->divisor;
        add.leaves = tf_find_leaves(work, done, count);
        tf_add_leaves(add, values, width, forest->single);
        add.from = work->sums, add.stride = stride;
    }
}

static inline void tf_block_sums(const tf_work *work, double *out)
{
    const tf_forest *forest = work->forest;
    const size_t width = forest->width, runs = forest->n_sums / width, n = forest->n_trees / runs;
    for (size_t k = 0; k < runs; k++)
        tf_add_trees(work, k * n, n, 0, width, forest->base + k, out + k, forest->n_sums);
}

/* Where one sum decides, only that is added up, and only rows very near the cut need the link. */
static inline void tf_block_accept(const tf_work *work, const tf_job *job, size_t n_rows,
                                   uint8_t *restrict out)
{
    const tf_forest *forest = work->forest;
    const double *x = work->outputs, threshold = job->threshold;
    tf_cut cut;
    if (!tf_find_cut(forest, job->column, threshold, &cut)) {
        tf_block_sums(work, work->outputs);
        tf_apply_link(forest, work->outputs, n_rows);
        for (size_t r = 0; r < n_rows; r++)
            out[r] = x[r * forest->n_values + job->column] >= threshold;
        return;
    }
    tf_add_trees(work, 0, forest->n_trees, cut.sum, 1, forest->base + cut.sum, work->outputs, 1);
    if (forest->link == TF_IDENTITY) {
        for (size_t r = 0; r < n_rows; r++) out[r] = x[r] >= threshold;
        return;
    }
    const double low = cut.low / (double)forest->divisor, high = cut.high / (double)forest->divisor;
    for (size_t r = 0; r < n_rows; r++) {
        double *outputs = work->outputs + TF_BLOCK;
        out[r] = (x[r] > high) != cut.below;
        if (TF_LIKELY((x[r] < low) | (x[r] > high))) continue;
        for (size_t k = 0; k < forest->n_sums; k++) outputs[k] = x[r];
        tf_apply_link(forest, outputs, 1);
        out[r] = outputs[job->column] >= threshold;
    }
}

static inline void tf_block_per_tree(const tf_work *work, size_t n_rows, int64_t *out)
{
    const size_t n_trees = work->forest->n_trees;
    const double *values = work->blocks->values;
    for (size_t done = 0, count; done < n_trees; done += count) {
        count = tf_least(work->blocks->block_trees, n_trees - done);
        const tf_leaves leaves = tf_find_leaves(work, done, count);
        for (size_t r = 0; r < n_rows; r++)
            for (size_t t = 0; t < count; t++) {
                const size_t leaf = leaves.narrow ? leaves.narrow[t * leaves.pitch + tf_place(r)]
                                                  : leaves.wide[t * leaves.pitch + r];
                out[r * n_trees + done + t] = (int64_t)values[leaves.first_value + leaf];
            }
    }
}

static inline void tf_run_blocks(const tf_forest *forest, const tf_blocks *blocks,
                                 const tf_job *job, void *memory)
{
    tf_work work = tf_start_work(forest, blocks, memory);
    for (size_t first = 0; first < job->n_rows; first += TF_BLOCK) {
        const size_t n_rows = tf_least(TF_BLOCK, job->n_rows - first);
        const char *given = (const char *)job->rows + first * tf_row_bytes(forest);
        const tf_feature *rows = tf_columns_of(forest, given, n_rows, work.room);
        const int last = first + n_rows + 8 > job->n_rows; /* no room for the rubbish */

        work.n_rows = (n_rows + 7) / 8 * 8;
        while (!tf_prepare(&work, rows, n_rows)) work.any_missing = 1;
        switch (job->question) {
        case TF_OUTPUTS:
        case TF_SUMS: {
            const size_t n = job->question == TF_SUMS ? forest->n_sums : forest->n_values;
            double *out = (double *)job->out + first * n, *to = last ? work.outputs : out;
            tf_block_sums(&work, to);
            if (job->question == TF_OUTPUTS) tf_apply_link(forest, to, n_rows);
            if (last) __builtin_memcpy(out, to, n_rows * n * sizeof *out);
            break;
        }
        case TF_BEST:
            tf_block_sums(&work, work.outputs);
            tf_choose_classes(forest, work.outputs, n_rows, (int64_t *)job->out + first);
            break;
        case TF_ACCEPT:
            tf_block_accept(&work, job, n_rows, (uint8_t *)job->out + first);
            break;
        case TF_PER_TREE:
            tf_block_per_tree(&work, n_rows, (int64_t *)job->out + first * forest->n_trees);
            break;
        }
    }
}

#endif
