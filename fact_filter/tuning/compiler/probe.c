/* Time one exported forest on rows that are compiled in, so that a board needs only this program.
 * It prints the nanoseconds per row, and the bits of the sum of the outputs. With COUNTING it
 * prints nothing, and marks each call for the emulator instead. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#ifdef COUNTING
#include "marker.h"
#define FF_TIMING_BEGIN() MARK(MARK_BEGIN)
#define FF_TIMING_END() MARK(MARK_END)
#endif

#include "timing.h"

extern const size_t probe_n_rows, probe_n_features;
extern const uint32_t probe_rows[]; /* the bits of floats, which spell NaN too */
void forest_predict(const float *row, double *out);

static double sum;

static void predict(const void *context, const float *row, double *out)
{
    (void)context;
    forest_predict(row, out);
    sum += *out;
}

int main(void)
{
    const size_t row_bytes = probe_n_rows * probe_n_features * sizeof(float);
    float *rows = malloc(row_bytes);
    unsigned char *event = malloc(FF_TIMING_EVENT_BYTES);
    double *times = malloc(probe_n_rows * sizeof *times), nanoseconds;
    uint64_t bits;
    if (!rows || !event || !times) return 1;
    memcpy(rows, probe_rows, row_bytes);
    nanoseconds = ff_time_per_event(predict, 0, rows, probe_n_rows, probe_n_features, event, times);
    memcpy(&bits, &sum, sizeof bits);
#ifdef COUNTING
    (void)nanoseconds;
#else
    printf("fact-filter probe: %.1f ns, sum %" PRIu64 "\n", nanoseconds, bits);
#endif
    return 0;
}
