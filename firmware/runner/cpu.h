#ifndef RUNNER_CPU_H
#define RUNNER_CPU_H

#include "chain.h"

typedef struct {
    const char *name;
    const ff_kernels *kernels;
} instruction_set;

/* Those that this CPU runs, best first. The list ends with one that has no name. */
const instruction_set *instruction_sets(void);

#endif
