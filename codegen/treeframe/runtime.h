/* The kernels that are built into the package, once for each instruction set. */
#ifndef TF_RUNTIME_H
#define TF_RUNTIME_H

#include <string.h>

#include "kernels/tf_job.h"

typedef struct {
    tf_walk *walk_lockstep;
    void (*predict)(const tf_forest *, const float *row, double *out);
    int (*accept)(const tf_forest *, const float *row, size_t column, double threshold);
    void (*run_rows)(const tf_forest *, const tf_job *);
    /* `blocks` is a tf_blocks. Returns 0 if there is no memory to work in. */
    int (*run_blocks)(const tf_forest *, const void *blocks, const tf_job *);
} tf_kernels;

extern const tf_kernels tf_kernels_baseline, tf_kernels_avx2, tf_kernels_avx512;

static inline const tf_kernels *tf_kernels_for(const char *instruction_set)
{
#ifdef __x86_64__
    if (strcmp(instruction_set, "avx512") == 0) return &tf_kernels_avx512;
    if (strcmp(instruction_set, "avx2") == 0) return &tf_kernels_avx2;
#endif
    return strcmp(instruction_set, "baseline") == 0 ? &tf_kernels_baseline : NULL;
}

#endif
