/* Answer a job a block of rows at a time. */
#ifndef TF_BLOCKS_H
#define TF_BLOCKS_H

#include "tf_descent.h"
#include "tf_job.h"
#include "tf_sums.h"

TF_INLINE size_t tf_least(size_t a, size_t b) { return a < b ? a : b; }

/* Write the means of work->n_rows rows, and perhaps rubbish into the row after them. */
static inline void tf_block_means(const tf_work *work, double *out)
{
    const tf_forest *forest = work->forest;
    tf_addition add = {.leaf_pitch = work->blocks->pitch, .n_rows = work->n_rows,
                       .stride = forest->stride, .to = work->sums, .pitch = forest->stride};
    for (size_t done = 0; done < forest->n_trees; done += add.n_trees, add.from = work->sums) {
        add.n_trees = tf_least(work->blocks->block_trees, forest->n_trees - done);
        if (done + add.n_trees == forest->n_trees)
            add.to = out, add.pitch = forest->n_values, add.divisor = (double)forest->n_trees;
        add.leaves = tf_find_leaves(work, done, add.n_trees);
        tf_add_leaves(add, work->blocks->values, forest->n_values);
    }
}

/* As tf_accept. Once few rows are in doubt, these are quicker to settle one by one. */
static inline void tf_block_accept(const tf_work *work, const tf_job *job, const tf_feature *rows,
                                   size_t n_rows, uint8_t *out)
{
    enum { ROW_COST = 8 }; /* of a tree for one row alone, over that for a row in a block */
    const tf_forest *forest = work->forest;
    const size_t n_trees = forest->n_trees;
    const tf_range *range = tf_ranges(forest, job->column);
    const double *sums = work->sums;
    const double needed = job->threshold * (double)n_trees;
    double sure = needed - range[n_trees].least, hopeless = needed - range[n_trees].most;
    tf_addition add = {.leaf_pitch = work->blocks->pitch, .n_rows = work->n_rows, .stride = 1,
                       .to = work->sums, .pitch = 1};

    for (size_t done = 0; done < n_trees; add.from = sums) {
        size_t in_doubt = 0;
        const size_t room = work->blocks->block_trees - done % work->blocks->block_trees;
        add.n_trees = tf_least(tf_least(4 + done / 2, room), n_trees - done);
        add.leaves = tf_find_leaves(work, done, add.n_trees);
        tf_add_leaves(add, work->blocks->values + job->column, 1);
        for (const size_t end = done + add.n_trees; done < end; done++)
            sure += range[done].least, hopeless += range[done].most;
        for (size_t r = 0; r < n_rows; r++) in_doubt += (sums[r] >= hopeless) & (sums[r] <= sure);
        if (done < n_trees && ROW_COST * in_doubt * n_trees <= n_rows * (n_trees - done)) {
            for (size_t r = 0; r < n_rows; r++)
                out[r] = sums[r] >= hopeless &&
                         (sums[r] > sure || tf_accept(forest, rows + r * forest->n_features,
                                                      job->column, job->threshold, work->scratch));
            return;
        }
    }
    for (size_t r = 0; r < n_rows; r++) out[r] = sums[r] / (double)n_trees >= job->threshold;
}

static inline void tf_block_per_tree(const tf_work *work, size_t n_rows, int64_t *out)
{
    const size_t n_trees = work->forest->n_trees;
    for (size_t done = 0, count; done < n_trees; done += count) {
        count = tf_least(work->blocks->block_trees, n_trees - done);
        tf_find_leaves(work, done, count);
        for (size_t r = 0; r < n_rows; r++)
            for (size_t t = 0; t < count; t++)
                out[r * n_trees + done + t] =
                    (int64_t)work->blocks->values[work->leaves[t * work->blocks->pitch + r]];
    }
}

static inline void tf_run_blocks(const tf_forest *forest, const tf_blocks *blocks,
                                 const tf_job *job, void *memory)
{
    const size_t n_values = forest->n_values;
    tf_work work = tf_start_work(forest, blocks, memory);
    for (size_t first = 0; first < job->n_rows; first += TF_BLOCK) {
        const tf_feature *rows = job->rows + first * forest->n_features;
        const size_t n_rows = tf_least(TF_BLOCK, job->n_rows - first);
        const int last = first + n_rows == job->n_rows;

        work.n_rows = (n_rows + 7) / 8 * 8;
        while (!tf_prepare(&work, rows, n_rows)) work.any_missing = 1;
        switch (job->question) {
        case TF_MEANS: {
            double *out = (double *)job->out + first * n_values;
            tf_block_means(&work, last ? work.means : out);
            if (last) __builtin_memcpy(out, work.means, n_rows * n_values * sizeof *out);
            break;
        }
        case TF_BEST:
            tf_block_means(&work, work.means);
            for (size_t r = 0; r < n_rows; r++)
                ((int64_t *)job->out)[first + r] = tf_best(work.means + r * n_values, n_values);
            break;
        case TF_ACCEPT:
            tf_block_accept(&work, job, rows, n_rows, (uint8_t *)job->out + first);
            break;
        case TF_PER_TREE:
            tf_block_per_tree(&work, n_rows, (int64_t *)job->out + first * forest->n_trees);
            break;
        }
    }
}

#endif
