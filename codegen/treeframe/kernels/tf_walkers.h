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

TF_INLINE const tf_fork *tf_fork_at(tf_ground ground, size_t at)
{
    const uintptr_t base = (uintptr_t)ground.forks - 8 * (uintptr_t)TF_SIGN;
    return (const tf_fork *)(base + 8 * (uintptr_t)at);
}

enum { TF_TROOP = 128 }; /* walkers that take a step together */

TF_INLINE size_t tf_least(size_t a, size_t b) { return a < b ? a : b; }

/* One step for n walkers, up to TF_TROOP and in whole vectors. A CPU overlaps loads only while few
 * instructions wait for them. So all forks are fetched first, and then all keys. */
TF_INLINE void tf_step_troop(tf_ground ground, const uint32_t *at, const uint32_t *seats, size_t n,
                             tf_words *next)
{
    tf_words forks[TF_TROOP / TF_WORDS][4];
    for (size_t v = 0; v * TF_WORDS < n; v++) {
        const void *from[TF_WORDS];
        tf_words own[4];
        TF_UNROLL for (int i = 0; i < TF_WORDS; i++)
            from[i] = tf_fork_at(ground, tf_of_pair(at + v * TF_WORDS, i));
        tf_load_columns(from, own);
        own[1] += tf_load_words(seats + v * TF_WORDS);
        TF_UNROLL for (int i = 0; i < 4; i++) forks[v][i] = own[i];
    }
    for (size_t v = 0; v * TF_WORDS < n; v++) {
        const tf_words *own = forks[v];
        const tf_signed key = tf_gather(ground.keys, (const uint32_t *)(own + 1));
        tf_words right = (tf_words)(key > (tf_signed)own[0]);
        if (ground.nan_right) {
            tf_words nan_right = {0};
            TF_UNROLL for (int i = 0; i < TF_WORDS; i++)
                nan_right[i] = ground.nan_right[(at[v * TF_WORDS + i] - TF_SIGN) / 2];
            right |= (tf_words)(key == TF_KEY_OF_NAN) & -nan_right;
        }
        next[v] = tf_choose(right, own[2], own[3]);
    }
}

/* While most rows of a tree go on, it is quicker to step them all than to list them. Those that
 * have arrived look at the tree's first fork, and stay. */
static inline void tf_step_in_place(tf_ground ground, uint32_t first_fork, size_t first_seat,
                                    size_t n_rows)
{
    for (size_t done = 0; done < n_rows; done += TF_TROOP) {
        const size_t seat = first_seat + done, n = tf_least(n_rows - done, TF_TROOP);
        tf_words *standing = (tf_words *)(ground.seats + seat);
        tf_words at[TF_TROOP / TF_WORDS], seats[TF_TROOP / TF_WORDS], next[TF_TROOP / TF_WORDS];
        for (size_t v = 0; v * TF_WORDS < n; v++) {
            const tf_words going_on = (tf_words)((tf_signed)standing[v] >> 31);
            at[v] = tf_choose(going_on, tf_words_of(first_fork), standing[v]);
            seats[v] = tf_lane_numbers() + (uint32_t)(seat + v * TF_WORDS);
        }
        tf_step_troop(ground, (uint32_t *)at, (uint32_t *)seats, n, next);
        for (size_t v = 0; v * TF_WORDS < n; v++)
            standing[v] = tf_choose((tf_words)((tf_signed)standing[v] >> 31), standing[v], next[v]);
    }
}

/* Until all have arrived. */
static inline void tf_walk_out(tf_ground ground, tf_walkers list)
{
    while (list.n) {
        const size_t n = list.n;
        /* The last vector is filled with twins of the first walker. */
        tf_store_words(list.at + n, tf_words_of(list.at[0]));
        tf_store_words(list.seats + n, tf_words_of(list.seats[0]));
        list.n = 0;
        for (size_t first = 0; first < n; first += TF_TROOP) {
            const size_t count = tf_least(n - first, TF_TROOP);
            const uint32_t *seats = list.seats + first;
            tf_words next[TF_TROOP / TF_WORDS];
            tf_step_troop(ground, list.at + first, seats, count, next);
            for (size_t v = 0; v * TF_WORDS < count; v++, seats += TF_WORDS) {
                const int32_t left = (int32_t)(count - v * TF_WORDS);
                const tf_signed real = (tf_signed)tf_lane_numbers() < left;
                TF_UNROLL for (int i = 0; i < TF_WORDS; i++)
                    ground.seats[tf_of_pair(seats, i)] = ((const uint32_t *)(next + v))[i];
                tf_enlist(&list, next[v] & (tf_words)real, tf_load_words(seats));
            }
        }
    }
}

#endif
