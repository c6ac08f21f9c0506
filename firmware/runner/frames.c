/* Memory for ZeroMQ's frames (see libzmq/frames.hpp). The C library maps and unmaps each large
 * block, which costs 211 page faults an event and triples the CPU time. So a few are kept. */
#include <pthread.h>
#include <stddef.h>
#include <stdlib.h>

enum {
    SMALLEST_KEPT = 256 << 10,
    LARGEST_KEPT = 4 << 20,
    GRAIN = 16 << 10, /* so that a forwarded event, with its summary, fits a received one's block */
    SPARES = 8,
};

typedef struct {
    size_t capacity;
    max_align_t data[];
} block;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static block *spares[SPARES]; /* the newest is last, and likeliest to be in the CPU's cache */
static int n_spares;

static int is_kept(size_t size) { return size >= SMALLEST_KEPT && size <= LARGEST_KEPT; }

static block *take_spare(int i)
{
    block *spare = spares[i];
    for (n_spares--; i < n_spares; i++) spares[i] = spares[i + 1];
    return spare;
}

void *frames_allocate(size_t size)
{
    block *found = NULL;
    if (is_kept(size)) {
        size = (size + GRAIN - 1) / GRAIN * GRAIN;
        pthread_mutex_lock(&lock);
        for (int i = n_spares - 1; i >= 0 && !found; i--)
            if (spares[i]->capacity == size) found = take_spare(i);
        pthread_mutex_unlock(&lock);
    }
    /* Every socket has a largest frame, so the sum cannot overflow. */
    if (!found && !(found = malloc(sizeof(block) + size))) return NULL;
    found->capacity = size;
    return found->data;
}

void frames_release(void *data)
{
    block *unwanted = (block *)((char *)data - offsetof(block, data));
    if (is_kept(unwanted->capacity)) {
        pthread_mutex_lock(&lock);
        block *oldest = n_spares == SPARES ? take_spare(0) : NULL;
        spares[n_spares++] = unwanted;
        pthread_mutex_unlock(&lock);
        unwanted = oldest;
    }
    free(unwanted);
}
