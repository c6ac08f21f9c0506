/* Vectors of bytes. Each operation works within groups of 16 bytes, as x86's do. */
#ifndef TF_BYTES_H
#define TF_BYTES_H

#include "tf_words.h"

typedef int8_t tf_bytes __attribute__((vector_size(TF_WORDS_BYTES), may_alias));
typedef uint8_t tf_octets __attribute__((vector_size(TF_WORDS_BYTES), may_alias));
typedef uint16_t tf_halves __attribute__((vector_size(TF_WORDS_BYTES), may_alias));

/* Where a word keeps its n-th lowest byte. */
#define TF_BYTE(n) (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? (n) : 3 - (n))

/* Alternate the bytes of a and b: the first eight of each group, or the last eight. */
TF_INLINE tf_bytes tf_zip_bytes(tf_bytes a, tf_bytes b, int last)
{
#if defined(TF_X86)
    return (tf_bytes)(last ? TF_X86(unpackhi_epi8)((tf_native)a, (tf_native)b)
                           : TF_X86(unpacklo_epi8)((tf_native)a, (tf_native)b));
#elif defined(TF_NEON)
    return (tf_bytes)vzipq_s8((int8x16_t)a, (int8x16_t)b).val[last];
#elif defined(TF_ALTIVEC)
    return last ? vec_mergel(a, b) : vec_mergeh(a, b);
#else
    tf_bytes both = {0};
    for (int i = 0; i < 8; i++) both[2 * i] = a[8 * last + i], both[2 * i + 1] = b[8 * last + i];
    return both;
#endif
}

/* Shuffle four vectors as a pack of cards. After four times, vector n has the n-th byte of each
 * word, in the order of tf_narrow; two more restore the words. */
TF_INLINE void tf_riffle(tf_bytes v[4], int times)
{
    TF_UNROLL for (int turn = 0; turn < times; turn++) {
        const tf_bytes before[4] = {v[0], v[1], v[2], v[3]};
        TF_UNROLL for (int i = 0; i < 4; i++)
            v[i] = tf_zip_bytes(before[i / 2], before[i / 2 + 2], i % 2);
    }
}

/* Words that fit in bytes. A group gets four from the same group of each vector in turn. */
TF_INLINE tf_bytes tf_narrow(const tf_signed v[4])
{
#if defined(TF_X86)
    return (tf_bytes)TF_X86(packs_epi16)(TF_X86(packs_epi32)((tf_native)v[0], (tf_native)v[1]),
                                         TF_X86(packs_epi32)((tf_native)v[2], (tf_native)v[3]));
#elif defined(TF_NEON)
    const int16x8_t first = vuzpq_s16((int16x8_t)v[0], (int16x8_t)v[1]).val[0];
    const int16x8_t last = vuzpq_s16((int16x8_t)v[2], (int16x8_t)v[3]).val[0];
    return (tf_bytes)vuzpq_s8((int8x16_t)first, (int8x16_t)last).val[0];
#elif defined(TF_ALTIVEC)
    return vec_pack(vec_pack(v[0], v[1]), vec_pack(v[2], v[3]));
#else
    tf_bytes bytes = {0};
    for (int i = 0; i < 16; i++) bytes[i] = (int8_t)v[i / 4][i % 4];
    return bytes;
#endif
}

/* Numbers of 16 bits from their two bytes: the first eight of each group, or the last eight. */
TF_INLINE tf_halves tf_widen(tf_bytes low, tf_bytes high, int last)
{
    return (tf_halves)(TF_BYTE(0) ? tf_zip_bytes(high, low, last) : tf_zip_bytes(low, high, last));
}

/* a - b, held to the range of a byte, so that it has the true sign. */
TF_INLINE tf_bytes tf_difference(tf_bytes a, tf_bytes b)
{
#if defined(TF_X86)
    return (tf_bytes)TF_X86(subs_epi8)((tf_native)a, (tf_native)b);
#elif defined(TF_NEON)
    return (tf_bytes)vqsubq_s8((int8x16_t)a, (int8x16_t)b);
#elif defined(TF_ALTIVEC)
    return vec_subs(a, b);
#else
    return (tf_bytes)((a < b) - (a > b));
#endif
}

/* The same 16 bytes in every group. */
TF_INLINE tf_bytes tf_load_group(const int8_t *from)
{
#if TF_WORDS_BYTES == 64
    return (tf_bytes)_mm512_broadcast_i32x4(_mm_loadu_si128((const __m128i *)from));
#elif TF_WORDS_BYTES == 32
    return (tf_bytes)_mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)from));
#elif defined(TF_ALTIVEC)
    return vec_perm(vec_ld(0, from), vec_ld(15, from), vec_lvsl(0, from));
#else
    return (tf_bytes)tf_load_words(from);
#endif
}

/* table[index % 16], or 0 where the index is negative. */
TF_INLINE tf_bytes tf_look_up(tf_bytes table, tf_bytes index)
{
#if TF_WORDS_BYTES > 16
    return (tf_bytes)TF_X86(shuffle_epi8)((tf_native)table, (tf_native)index);
#elif defined(TF_NEON) && defined(__aarch64__)
    return (tf_bytes)vqtbl1q_s8((int8x16_t)table, (uint8x16_t)(index & (INT8_MIN | 15)));
#elif defined(TF_NEON)
    const int8x8x2_t halves = {{vget_low_s8((int8x16_t)table), vget_high_s8((int8x16_t)table)}};
    const int8x16_t at = (int8x16_t)(index & (INT8_MIN | 15));
    return (tf_bytes)vcombine_s8(vtbl2_s8(halves, vget_low_s8(at)),
                                 vtbl2_s8(halves, vget_high_s8(at)));
#elif defined(TF_ALTIVEC)
    return vec_perm(table, table, (__vector unsigned char)index) & ~(index >> 7);
#else /* Slow; the tables made for these CPUs do without it. */
    tf_bytes found = {0};
    for (int i = 0; i < 16; i++) found[i] = index[i] < 0 ? 0 : table[index[i] % 16];
    return found;
#endif
}

#endif
