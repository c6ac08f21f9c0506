#ifndef RUNNER_OPTIONS_H
#define RUNNER_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const char *input, *output, *keys;
    int workers;
    size_t queue_bytes;
    double timeout_s, bench_s;
    bool use_source, summaries, once, json, self_test, bench;
} options;

/* Read the command line, or exit. The threshold and the prescales go straight into `built`. */
options read_options(int argc, char **argv);

#endif
