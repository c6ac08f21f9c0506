#ifndef RUNNER_KEYS_H
#define RUNNER_KEYS_H

#include <stdint.h>

enum { KEY_BYTES = 32 };

typedef struct {
    uint8_t own_public[KEY_BYTES], own_secret[KEY_BYTES], receiver[KEY_BYTES];
} curve_keys;

/* Read a filter's folder from `fact-filter keys`, or exit. */
const curve_keys *read_keys(const char *folder);

#endif
