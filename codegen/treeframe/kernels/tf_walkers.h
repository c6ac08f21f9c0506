/* Walk many rows down the unlikely parts of many trees at once, without a branch on any feature. */
#ifndef TF_WALKERS_H
#define TF_WALKERS_H

#include "tf_columns.h"

/* Where a row stands in a tree is one word: TF_SIGN plus the place of a fork, in units of 8 bytes,
 * or else the place of its leaf's values. */
typedef struct {
    int32_t threshold;
    uint32_t column; /* with a walker's seat added, modulo 2^32, the place of its key */
    uint32_t next[2];
} tf_fork;

/* A walker is one row on its way down one tree. Its seat is where its result belongs. */
typedef struct {
    size_t n;
    uint32_t *at, *seats; /* with room for 16 more */
} tf_walkers;

/* Append those of a vector of walkers that have not arrived. */
TF_INLINE void tf_enlist(tf_walkers *list, tf_words at, tf_words seats)
{
    const tf_choice going_on = tf_negative_lanes(at);
    tf_store_chosen(list->at + list->n, at, going_on);
    list->n += tf_store_chosen(list->seats + list->n, seats, going_on);
}

/* One step for each. With `nan_right`, which is per fork, some keys are those of NaN. */
TF_INLINE void tf_step_all(const tf_walkers list, const tf_fork *forks, const uint8_t *nan_right,
                           const int32_t *keys, uint32_t *results)
{
    const uintptr_t base = (uintptr_t)forks - 8 * (uintptr_t)TF_SIGN;
    TF_UNROLL_BY(4) for (size_t i = 0; i < list.n; i++) {
        const uint32_t seat = list.seats[i];
        const tf_fork *fork = (const tf_fork *)(base + 8 * (uintptr_t)list.at[i]);
        const int32_t key = keys[fork->column + seat];
        size_t right = key > fork->threshold;
        if (nan_right) right |= (key == TF_KEY_OF_NAN) & nan_right[fork - forks];
        TF_PREFETCH((const void *)(base + 8 * (uintptr_t)list.at[i + 16]));
        results[seat] = list.at[i] = fork->next[right];
    }
}

/* Until all have arrived. Stepping and dropping out are separate passes: a CPU cannot run ahead of
 * stores whose addresses hang on loads that miss the cache. */
static inline void tf_walk_out(tf_walkers list, const tf_fork *forks, const uint8_t *nan_right,
                               const int32_t *keys, uint32_t *results)
{
    while (list.n) {
        const size_t n = list.n;
        if (nan_right) tf_step_all(list, forks, nan_right, keys, results);
        else tf_step_all(list, forks, NULL, keys, results);
        tf_store_words(list.at + n, (tf_words){0});
        list.n = 0;
        for (size_t i = 0; i < n; i += TF_WORDS)
            tf_enlist(&list, tf_load_words(list.at + i), tf_load_words(list.seats + i));
    }
}

#endif
