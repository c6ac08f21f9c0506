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

/* What walkers read and write. `nan_right` is per fork, and NULL if no key is that of NaN. */
typedef struct {
    const tf_fork *forks;
    const uint8_t *nan_right;
    const int32_t *keys;
    uint32_t *seats;
} tf_ground;

TF_INLINE const tf_fork *tf_fork_at(tf_ground ground, uint32_t at)
{
    const uintptr_t base = (uintptr_t)ground.forks - 8 * (uintptr_t)TF_SIGN;
    return (const tf_fork *)(base + 8 * (uintptr_t)at);
}

TF_INLINE uint32_t tf_pass_fork(tf_ground ground, uint32_t at, uint32_t seat, int with_nan)
{
    const tf_fork *fork = tf_fork_at(ground, at);
    const int32_t key = ground.keys[fork->column + seat];
    size_t right = key > fork->threshold;
    if (with_nan) right |= (key == TF_KEY_OF_NAN) & ground.nan_right[fork - ground.forks];
    return fork->next[right];
}

/* While most rows of a tree go on, it is quicker to step them all than to list them. Those that
 * have arrived look at the tree's first fork, and stay. There must be no NaN. */
static inline void tf_step_in_place(tf_ground ground, uint32_t first_fork, size_t first_seat,
                                    size_t n_rows)
{
    for (size_t eight = first_seat; eight < first_seat + n_rows; eight += 8)
        TF_UNROLL for (size_t i = 0; i < 8; i++) {
            const uint32_t seat = (uint32_t)(eight + i), at = ground.seats[eight + i];
            const uint32_t fork = at < first_fork ? first_fork : at;
            const uint32_t next = (uint32_t)tf_opaque(tf_pass_fork(ground, fork, seat, 0));
            ground.seats[eight + i] = at < first_fork ? at : next;
        }
}

TF_INLINE void tf_step_listed(tf_ground ground, const tf_walkers list, int with_nan)
{
    TF_UNROLL_BY(4) for (size_t i = 0; i < list.n; i++) {
        const uint32_t seat = list.seats[i];
        const uint32_t next = tf_pass_fork(ground, list.at[i], seat, with_nan);
        TF_PREFETCH(tf_fork_at(ground, list.at[i + 16]));
        ground.seats[seat] = list.at[i] = next;
    }
}

/* Until all have arrived. Stepping and dropping out are separate passes: a CPU cannot run ahead of
 * stores whose addresses hang on loads that miss the cache. */
static inline void tf_walk_out(tf_ground ground, tf_walkers list)
{
    while (list.n) {
        const size_t n = list.n;
        if (ground.nan_right) tf_step_listed(ground, list, 1);
        else tf_step_listed(ground, list, 0);
        tf_store_words(list.at + n, (tf_words){0});
        list.n = 0;
        for (size_t i = 0; i < n; i += TF_WORDS)
            tf_enlist(&list, tf_load_words(list.at + i), tf_load_words(list.seats + i));
    }
}

#endif
