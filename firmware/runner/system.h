/* The little that the runner needs of Linux, besides sockets and threads. */
#ifndef RUNNER_SYSTEM_H
#define RUNNER_SYSTEM_H

#include <pthread.h>
#include <stddef.h>

/* One line on standard error; `fail` then exits. */
__attribute__((format(printf, 1, 2))) void say(const char *format, ...);
__attribute__((format(printf, 1, 2))) _Noreturn void fail(const char *format, ...);

double monotonic_s(void);
int usable_cores(void);
double peak_memory_mb(void);

/* Zeroed, and aligned as the chain needs. Like `start_thread`, it succeeds or exits. */
void *allocate(size_t size);
pthread_t start_thread(void *(*work)(void *), void *argument);

/* Tell systemd of our state, if it has started us. */
void notify(const char *state);

#endif
