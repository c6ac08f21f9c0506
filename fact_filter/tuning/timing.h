/* Time a forest as the filter runs it: one row, after a whole event has passed through the caches.
 * In a tight loop its nodes would stay in the nearest cache, which flatters large layouts. */
#ifndef FF_TIMING_H
#define FF_TIMING_H

#include <stddef.h>
#include <stdlib.h>
#include <time.h>

enum { FF_TIMING_EVENT_BYTES = 864000, FF_TIMING_LINE_BYTES = 64 };

typedef void ff_timed_forest(const void *context, const float *row, double *out);

static inline double ff_timing_ns_since(const struct timespec *start)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e9 * (double)(now.tv_sec - start->tv_sec) + (double)(now.tv_nsec - start->tv_nsec);
}

static inline int ff_timing_order(const void *a, const void *b)
{
    const double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

/* A program that counts instructions defines these, to mark each call. */
#ifndef FF_TIMING_BEGIN
#define FF_TIMING_BEGIN()
#define FF_TIMING_END()
#endif

/* Nanoseconds per row for a forest with one output. `event` has FF_TIMING_EVENT_BYTES, and `times`
 * room for n_rows. The slowest twentieth is left out: those are the rows that were interrupted. */
static inline double ff_time_per_event(ff_timed_forest *predict, const void *context,
                                       const float *rows, size_t n_rows, size_t n_features,
                                       unsigned char *event, double *times)
{
    volatile unsigned char *samples = event;
    const size_t kept = n_rows - n_rows / 20;
    double out, sum = 0;
    for (size_t i = 0; i < n_rows; i++) {
        const float *row = rows + i * n_features;
        struct timespec start;
        for (size_t at = 0; at < FF_TIMING_EVENT_BYTES; at += FF_TIMING_LINE_BYTES) samples[at] = 1;
        /* The chain has just written the row, and the clock is not what we are timing. */
        for (size_t k = 0; k < n_features; k++) (void)((const volatile float *)row)[k];
        clock_gettime(CLOCK_MONOTONIC, &start);
        clock_gettime(CLOCK_MONOTONIC, &start);
        FF_TIMING_BEGIN();
        predict(context, row, &out);
        FF_TIMING_END();
        times[i] = ff_timing_ns_since(&start);
    }
    qsort(times, n_rows, sizeof *times, ff_timing_order);
    for (size_t i = 0; i < kept; i++) sum += times[i];
    return sum / (double)kept;
}

#endif
