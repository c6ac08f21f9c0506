/* The sliced layouts: each split is decided for a whole block of rows by a few bitwise operations.
 *
 * 1. The rows that go right at a split follow from the sets of tf_ranks.h and tf_probes.h.
 * 2. Number a tree's exits from left to right. A row is a claimant of an exit if it goes right
 *    wherever the way there turns right. The last such turn is a split that has the exit's number,
 *    and the one before belongs to an earlier exit. So each exit's claimants take one AND.
 * 3. A row leaves by the last exit that it claims: to claim a later one, it would have to go right
 *    where it went left. So each exit in turn writes its number over those of its claimants.
 * 4. Loads and stores are what takes the time. So the last two levels are twigs where that is
 *    cheaper: three splits, decided in registers, that add two low bits to their exit. Other exits
 *    ignore those bits. */
#ifndef TF_SLICED_H
#define TF_SLICED_H

#include "tf_bitmaps.h"

/* One tree's top, as places of sets. Four exits have four places for their splits' fine or direct
 * sets, and then four for the claimants of the earlier exits. Exit 0 has a split that all rows
 * pass, and those that pad to whole eights one that none does. A twig has the sets of its first
 * split and of that one's left and right child, and its exit's claimants.
 *
 * `coarse` and `missing` have one place for each exit, and then four for each twig: the coarse
 * set, and that of the rows which go right for their NaN. */
typedef struct {
    const uint16_t *places, *coarse, *missing;
    size_t n_eights, n_twigs;
} tf_slices;

enum { TF_EXIT_PLANES = 2 + 12 + 5 }; /* of a twig, of an exit, and empty ones after them */

/* Step 1 for the n-th of four tests. `direct` and `with_nan` are constants. */
TF_INLINE tf_rows tf_test(const tf_rows *bitmaps, tf_four fine, tf_four coarse,
                          const uint16_t *missing, int n, int direct, int with_nan)
{
    tf_rows right = *TF_AT(bitmaps, tf_of_four(fine, n));
    if (!direct) {
        const size_t place = tf_of_four(coarse, n);
        right = *TF_AT(bitmaps + 1, place) | (*TF_AT(bitmaps, place) & right);
    }
    if (with_nan) right |= *TF_AT(bitmaps, missing[n]);
    return right;
}

/* Step 3 for eight sets of claimants and three bits of their numbers. Returns their union, which
 * claims the higher bits. */
TF_INLINE tf_rows tf_overwrite(tf_rows claims[8], tf_rows planes[3])
{
    TF_UNROLL for (int bit = 0; bit < 3; bit++)
        TF_UNROLL for (int i = 0; i < 4 >> bit; i++) {
            planes[bit] = (planes[bit] & ~claims[2 * i]) | claims[2 * i + 1];
            claims[i] = claims[2 * i] | claims[2 * i + 1];
        }
    return claims[0];
}

/* Steps 2 and 4, and step 3 for three bits. `planes` gets those after the twigs' two, and `unions`
 * the claims to the higher ones. */
TF_INLINE void tf_decide(const tf_slices top, const tf_rows *bitmaps, int direct, int with_nan,
                         tf_rows *claimants, tf_rows *unions, tf_rows planes[5])
{
    const uint16_t *places = top.places;
    tf_rows low = {0}, high = {0}, three[3] = {{0}};
    size_t i = 0;
    for (tf_rows *own = claimants; i < 8 * top.n_eights; own += 8) {
        tf_rows claims[8];
        TF_UNROLL for (int half = 0; half < 8; half += 4, i += 4, places += 8) {
            const tf_four fine = tf_load_four(places), earlier = tf_load_four(places + 4);
            const tf_four coarse = direct ? fine : tf_load_four(top.coarse + i);
            TF_UNROLL for (int k = 0; k < 4; k++)
                own[half + k] = claims[half + k] =
                    tf_test(bitmaps, fine, coarse, top.missing + i, k, direct, with_nan) &
                    *TF_AT(claimants, tf_of_four(earlier, k));
        }
        *unions++ = tf_overwrite(claims, three);
    }
    for (const size_t end = i + 4 * top.n_twigs; i < end; i += 4, places += 4) {
        const tf_four twig = tf_load_four(places);
        const tf_four coarse = direct ? twig : tf_load_four(top.coarse + i);
        const tf_rows claim = *TF_AT(claimants, tf_of_four(twig, 3));
        tf_rows right[3];
        TF_UNROLL for (int k = 0; k < 3; k++)
            right[k] = tf_test(bitmaps, twig, coarse, top.missing + i, k, direct, with_nan);
        high = tf_choose(claim, high, right[0]);
        low = tf_choose(claim, low, tf_choose(right[0], right[1], right[2]));
    }
    planes[0] = low, planes[1] = high;
    TF_UNROLL for (int bit = 0; bit < 3; bit++) planes[2 + bit] = three[bit];
}

/* The rest of step 3. The exits, with the twigs' bits if there are any, are multiplied by `scale`,
 * and `offset` is added. */
static inline void tf_exits(const tf_slices *top, tf_rows *unions, tf_rows *planes, uint16_t scale,
                            uint16_t offset, tf_halves *exits)
{
    const size_t first = top->n_twigs ? 0 : 2;
    size_t done = 5;
    for (size_t n = top->n_eights; n > 1; n = (n + 7) / 8, done += 3) {
        tf_rows three[3] = {{0}}, claims[8];
        TF_UNROLL for (size_t k = 0; k < 7; k++) unions[n + k] = (tf_rows){0};
        for (size_t i = 0; 8 * i < n; i++) {
            TF_UNROLL for (size_t k = 0; k < 8; k++) claims[k] = unions[8 * i + k];
            unions[i] = tf_overwrite(claims, three);
        }
        TF_UNROLL for (size_t bit = 0; bit < 3; bit++) planes[done + bit] = three[bit];
    }
    TF_UNROLL for (size_t k = 0; k < 5; k++) planes[done + k] = (tf_rows){0};
    if (done == 5) tf_from_planes(planes + first, 5, scale, offset, exits);
    else if (done == 8) tf_from_planes(planes + first, 8, scale, offset, exits);
    else tf_from_planes(planes + first, 14, scale, offset, exits);
}

#endif
