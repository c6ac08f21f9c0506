/* Time the built-in events from raw samples to verdict, and print the report of docs/bench.md. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "cpu.h"
#include "examples.h"
#include "programs.h"
#include "system.h"

enum { REPEATS = 5, LATENCIES = 1 << 14 };

static ff_filter filter;
static uint8_t *samples; /* of all events in a row: more than a board's caches hold */
static size_t event_bytes;

typedef struct {
    pthread_t thread;
    ff_image *image;
    double until_s;
    size_t next, judged;
    double latencies_s[LATENCIES]; /* the most recent */
} worker;

static void *work(void *argument)
{
    worker *self = argument;
    ff_summary summary;
    double now_s = monotonic_s();
    do {
        const double began_s = now_s;
        const int index = (int)(self->next++ % built_examples.n_events);
        judge_example(&filter, index, samples + index * event_bytes, self->image, &summary);
        now_s = monotonic_s();
        self->latencies_s[self->judged++ % LATENCIES] = now_s - began_s;
    } while (now_s < self->until_s);
    return NULL;
}

static double events_per_second(worker *workers, int count, double seconds)
{
    const double began_s = monotonic_s();
    size_t judged = 0;
    for (worker *w = workers; w < workers + count; w++) {
        judged -= w->judged;
        w->until_s = began_s + seconds;
        w->thread = start_thread(work, w);
    }
    for (worker *w = workers; w < workers + count; w++) {
        pthread_join(w->thread, NULL);
        judged += w->judged;
    }
    return judged / (monotonic_s() - began_s);
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void print_latencies(worker *w)
{
    const size_t n = w->judged < LATENCIES ? w->judged : LATENCIES;
    const double *s = w->latencies_s;
    qsort(w->latencies_s, n, sizeof *s, ascending);
    printf(", \"latency_us\": {\"p50\": %.1f, \"p90\": %.1f, \"p99\": %.1f, \"max\": %.1f}",
           1e6 * s[n / 2], 1e6 * s[n * 9 / 10], 1e6 * s[n * 99 / 100], 1e6 * s[n - 1]);
}

/* The times of day let a power meter's log be laid over the loads afterwards. */
static double print_load(const char *name, int cores, double seconds)
{
    worker *workers = allocate((cores + 1) * sizeof *workers);
    for (int i = 0; i < cores; i++) {
        workers[i].image = allocate(ff_image_bytes);
        workers[i].next = (size_t)i * built_examples.n_events / cores;
    }
    say("%s, for %g s", name, seconds);
    struct timespec start;
    clock_gettime(CLOCK_REALTIME, &start);
    const double began_s = monotonic_s();
    const clock_t began_cpu = clock();
    double rates[REPEATS] = {0};
    for (int i = 0; i < REPEATS; i++) {
        if (cores) rates[i] = events_per_second(workers, cores, seconds / REPEATS);
        else usleep((useconds_t)(1e6 * seconds / REPEATS));
    }
    seconds = monotonic_s() - began_s;
    const double cpu_s = (double)(clock() - began_cpu) / CLOCKS_PER_SEC;

    qsort(rates, REPEATS, sizeof *rates, ascending);
    printf("    \"%s\": {\"events_per_second\": %.1f, \"slowest\": %.1f, \"fastest\": %.1f, "
           "\"repeats\": %d, \"start_unix_s\": %.3f, \"seconds\": %.3f, \"cpu_cores\": %.3f",
           name, rates[REPEATS / 2], rates[0], rates[REPEATS - 1], REPEATS,
           start.tv_sec + 1e-9 * start.tv_nsec, seconds, cpu_s / seconds);
    if (cores) print_latencies(&workers[0]);
    printf("}");
    for (int i = 0; i < cores; i++) free(workers[i].image);
    free(workers);
    return rates[REPEATS / 2];
}

/* qemu-user makes the first of these links point at its guest, and leaves the second at itself. */
static bool is_emulated(void)
{
    char guest[PATH_MAX] = "", host[PATH_MAX] = "";
    return readlink("/proc/self/exe", guest, sizeof guest - 1) > 0 &&
           readlink("/proc/thread-self/exe", host, sizeof host - 1) > 0 && strcmp(guest, host);
}

static void print_subject(const options *settings)
{
    struct utsname system;
    uname(&system);
    printf("{\n  \"format\": \"fact-filter report\",\n  \"version\": 1,\n"
           "  \"program\": \"fact-filterd\",\n"
           "  \"machine\": {\"name\": \"%s\", \"architecture\": \"%s\", \"emulated\": %s, "
           "\"cores\": %d, \"compiler\": \"%s\", \"instruction_set\": \"%s\"},\n",
           built.target, system.machine, is_emulated() ? "true" : "false", settings->workers,
           built.compiler, instruction_sets()[0].name);
    printf("  \"model\": {\"trees\": %lu, \"nodes\": %lu, \"layout\": \"%s\", \"digest\": \"",
           (unsigned long)built.trees, (unsigned long)built.nodes, built.layout);
    for (int i = 0; i < FF_DIGEST_BYTES; i++) printf("%02x", built.digest[i]);
    printf("\"},\n  \"data\": \"the self-test's %d simulated events\",\n  \"event_bytes\": %zu,\n",
           built_examples.n_events, event_bytes);
}

int run_bench(const options *settings)
{
    filter = example_filter();
    event_bytes = FF_SAMPLE_BYTES(filter.run->n_samples);
    samples = allocate(built_examples.n_events * event_bytes);
    for (int i = 0; i < built_examples.n_events; i++)
        unpack_example(&filter, i, samples + i * event_bytes);

    print_subject(settings);
    printf("  \"loads\": {\n");
    print_load("idle", 0, settings->bench_s);
    printf(",\n");
    const double rate = print_load("chain", 1, settings->bench_s);
    printf(",\n");
    print_load("all_cores", settings->workers, settings->bench_s);
    printf("\n  },\n  \"events_per_second\": %.1f\n}\n", rate);
    return 0;
}
