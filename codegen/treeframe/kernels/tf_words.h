/* Vectors of 32-bit words, and the few operations on them that differ by instruction set. */
#ifndef TF_WORDS_H
#define TF_WORDS_H

#include "tf_forest.h"
#include "tf_vector.h"

/* Where there is no vector unit, the compiler takes these vectors apart. */
#define TF_WORDS_BYTES (TF_VECTOR_BYTES < 16 ? 16 : TF_VECTOR_BYTES)

enum { TF_WORDS = TF_WORDS_BYTES / 4 };

typedef uint32_t tf_words __attribute__((vector_size(TF_WORDS_BYTES), may_alias));
typedef int32_t tf_signed __attribute__((vector_size(TF_WORDS_BYTES), may_alias));

#define TF_UNROLL TF_UNROLL_BY(32) /* in full, so that arrays of vectors stay in registers */

TF_INLINE tf_words tf_words_of(uint32_t word) { return (tf_words){0} + word; }

typedef uint32_t tf_loose_words __attribute__((vector_size(TF_WORDS_BYTES), may_alias, aligned(1)));

TF_INLINE tf_words tf_load_words(const void *from) { return *(const tf_loose_words *)from; }

TF_INLINE void tf_store_words(void *to, tf_words v) { __builtin_memcpy(to, &v, sizeof v); }

TF_INLINE tf_words tf_lane_numbers(void)
{
    static const uint32_t numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return tf_load_words(numbers);
}

TF_INLINE int tf_any_word(tf_words v)
{
#if TF_WORDS_BYTES == 32
    return !_mm256_testz_si256((__m256i)v, (__m256i)v);
#else
    uint32_t any = 0;
    for (int i = 0; i < TF_WORDS; i++) any |= v[i];
    return any != 0;
#endif
}

/* Not zero in the lanes where a or b, as a float, is NaN. */
TF_INLINE tf_words tf_either_nan(tf_words a, tf_words b)
{
#if TF_WORDS_BYTES == 64
    const __mmask16 unordered = _mm512_cmp_ps_mask((__m512)a, (__m512)b, _CMP_UNORD_Q);
    return (tf_words)_mm512_maskz_set1_epi32(unordered, 1);
#elif TF_WORDS_BYTES == 32
    return (tf_words)_mm256_cmp_ps((__m256)a, (__m256)b, _CMP_UNORD_Q);
#else
    return (((a & 0x7fffffff) + 0x007fffff) | ((b & 0x7fffffff) + 0x007fffff)) & 0x80000000u;
#endif
}

/* tf_store_chosen writes the chosen lanes side by side and counts them. It may fill up a whole
 * vector with rubbish. */
#if TF_WORDS_BYTES == 64
typedef __mmask16 tf_choice;
TF_INLINE tf_choice tf_negative_lanes(tf_words v) { return _mm512_movepi32_mask((__m512i)v); }
TF_INLINE size_t tf_store_chosen(uint32_t *to, tf_words v, tf_choice lanes)
{
    /* Compressing straight to memory is microcoded on AMD. */
    tf_store_words(to, (tf_words)_mm512_mask_compress_epi32((__m512i)v, lanes, (__m512i)v));
    return (size_t)__builtin_popcount(lanes);
}
#elif TF_WORDS_BYTES == 32
typedef unsigned tf_choice;
TF_INLINE tf_choice tf_negative_lanes(tf_words v)
{
    return (tf_choice)_mm256_movemask_ps((__m256)v);
}
TF_INLINE size_t tf_store_chosen(uint32_t *to, tf_words v, tf_choice lanes)
{
    /* For each choice, the numbers of its lanes as hexadecimal digits. */
#define TF_DIGITS_1(d) d, (d) << 4
#define TF_DIGITS_2(d) TF_DIGITS_1(d), TF_DIGITS_1((d) << 4 | 1)
#define TF_DIGITS_3(d) TF_DIGITS_2(d), TF_DIGITS_2((d) << 4 | 2)
#define TF_DIGITS_4(d) TF_DIGITS_3(d), TF_DIGITS_3((d) << 4 | 3)
#define TF_DIGITS_5(d) TF_DIGITS_4(d), TF_DIGITS_4((d) << 4 | 4)
#define TF_DIGITS_6(d) TF_DIGITS_5(d), TF_DIGITS_5((d) << 4 | 5)
#define TF_DIGITS_7(d) TF_DIGITS_6(d), TF_DIGITS_6((d) << 4 | 6)
    static const uint32_t digits[256] = {TF_DIGITS_7(0u), TF_DIGITS_7(7u)};
    const tf_words order = tf_words_of(digits[lanes]) >> 4 * tf_lane_numbers();
    tf_store_words(to, (tf_words)_mm256_permutevar8x32_epi32((__m256i)v, (__m256i)order));
    return (size_t)__builtin_popcount(lanes);
}
#else
typedef tf_words tf_choice;
TF_INLINE tf_choice tf_negative_lanes(tf_words v) { return v >> 31; }
TF_INLINE size_t tf_store_chosen(uint32_t *to, tf_words v, tf_choice lanes)
{
    size_t n = 0;
    TF_UNROLL for (int i = 0; i < TF_WORDS; i++) to[n] = v[i], n += lanes[i];
    return n;
}
#endif

/* Four words each from from[0], from[4], from[8]..., as many as fill a vector. */
TF_INLINE tf_words tf_load_quads(const void *const *from)
{
#if TF_WORDS_BYTES == 64
    __m512 v = _mm512_castps128_ps512(_mm_loadu_ps(from[0]));
    v = _mm512_insertf32x4(v, _mm_loadu_ps(from[4]), 1);
    v = _mm512_insertf32x4(v, _mm_loadu_ps(from[8]), 2);
    return (tf_words)_mm512_insertf32x4(v, _mm_loadu_ps(from[12]), 3);
#elif TF_WORDS_BYTES == 32
    const __m256 low = _mm256_castps128_ps256(_mm_loadu_ps(from[0]));
    return (tf_words)_mm256_insertf128_ps(low, _mm_loadu_ps(from[4]), 1);
#else
    return tf_load_words(from[0]);
#endif
}

/* Within each group of four lanes, alternate those of a and b: the first two, or the last two. */
TF_INLINE tf_words tf_zip(tf_words a, tf_words b, int last)
{
#ifdef TF_X86
    return (tf_words)(last ? TF_X86(unpackhi_epi32)((tf_native)a, (tf_native)b)
                           : TF_X86(unpacklo_epi32)((tf_native)a, (tf_native)b));
#else
    return last ? (tf_words){a[2], b[2], a[3], b[3]} : (tf_words){a[0], b[0], a[1], b[1]};
#endif
}

/* Four adjacent columns of as many rows as a vector has lanes. */
TF_INLINE void tf_load_columns(const void *const rows[TF_WORDS], tf_words columns[4])
{
    tf_words v[4];
    TF_UNROLL for (int i = 0; i < 4; i++) v[i] = tf_load_quads(rows + i);
    TF_UNROLL for (int i = 0; i < 4; i++)
        columns[i] = tf_zip(tf_zip(v[0], v[2], i / 2), tf_zip(v[1], v[3], i / 2), i % 2);
}

/* words[n], by way of a load that serves two. */
TF_INLINE size_t tf_of_pair(const uint32_t *words, int n)
{
#if defined(__LP64__) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
    uint64_t pair;
    __builtin_memcpy(&pair, words + n / 2 * 2, sizeof pair);
    return n % 2 ? pair >> 32 : (uint32_t)pair;
#else
    return words[n];
#endif
}

/* table[index[lane]]. The instructions for this are no quicker, and on some CPUs much slower. */
TF_INLINE tf_signed tf_gather(const int32_t *table, const uint32_t *index)
{
#if TF_WORDS_BYTES == 32
    __m256i v[8];
    TF_UNROLL for (int i = 0; i < 8; i++) v[i] = _mm256_set1_epi32(table[tf_of_pair(index, i)]);
    TF_UNROLL for (int i = 0; i < 8; i += 2) v[i] = _mm256_blend_epi32(v[i], v[i + 1], 0xaa);
    TF_UNROLL for (int i = 0; i < 8; i += 4) v[i] = _mm256_blend_epi32(v[i], v[i + 2], 0xcc);
    return (tf_signed)_mm256_blend_epi32(v[0], v[4], 0xf0);
#else
    tf_signed v = {0};
    TF_UNROLL for (int i = 0; i < TF_WORDS; i++) v[i] = table[tf_of_pair(index, i)];
    return v;
#endif
}

/* Four numbers of 16 bits, which one load fetches where it can: loads limit most kernels. */
#if defined(__LP64__) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
typedef uint64_t tf_four;
TF_INLINE tf_four tf_load_four(const uint16_t *from)
{
    tf_four four;
    __builtin_memcpy(&four, from, sizeof four);
    return four;
}
TF_INLINE size_t tf_of_four(tf_four four, int n)
{
    const uint32_t pair = (uint32_t)(n < 2 ? four : four >> 32);
    return n % 2 ? pair >> 16 : (uint16_t)pair;
}
#else
typedef const uint16_t *tf_four;
TF_INLINE tf_four tf_load_four(const uint16_t *from) { return from; }
TF_INLINE size_t tf_of_four(tf_four four, int n) { return four[n]; }
#endif

#endif
