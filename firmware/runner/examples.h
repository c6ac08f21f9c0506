/* The built-in events, unpacked into the messages that a camera would send. */
#ifndef RUNNER_EXAMPLES_H
#define RUNNER_EXAMPLES_H

#include "built.h"

/* Unpack and prepare the run, or exit. It keeps only what the model selects. */
ff_filter example_filter(void);

/* Write the samples of an event into FF_SAMPLE_BYTES of zeros. */
void unpack_example(const ff_filter *, int index, uint8_t *samples);

/* From the raw event to its verdict, as the daemon does it. */
void judge_example(const ff_filter *, int index, const uint8_t *samples, ff_image *, ff_summary *);

#endif
