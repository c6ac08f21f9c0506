/* The three things that fact-filterd does. Each returns the exit status. */
#ifndef RUNNER_PROGRAMS_H
#define RUNNER_PROGRAMS_H

#include "options.h"

int run_daemon(const options *);
int run_self_test(void);
int run_bench(const options *);

#endif
