/* The widest vectors that this CPU and its operating system support.
 *
 * It asks the CPU itself: __builtin_cpu_supports denies everything when Zig links, and under an
 * emulator /proc/cpuinfo describes the host. */
#ifndef TF_CPU_H
#define TF_CPU_H

#ifdef __x86_64__
#include <cpuid.h>
#endif

typedef enum { TF_BASELINE, TF_AVX2, TF_AVX512 } tf_instruction_set;

static inline tf_instruction_set tf_best_instruction_set(void)
{
#ifdef __x86_64__
    const unsigned avx2 = bit_AVX2 | bit_BMI2;
    const unsigned avx512 = bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL;
    const unsigned ymm_state = 0x06, zmm_state = 0xe6; /* the registers that the system must save */
    unsigned a, b, c, d, saved = 0, features = 0;
    if (__get_cpuid(1, &a, &b, &c, &d) && c & bit_OSXSAVE)
        __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    __get_cpuid_count(7, 0, &a, &features, &c, &d);
    if ((saved & ymm_state) == ymm_state && (features & avx2) == avx2)
        return (saved & zmm_state) == zmm_state && (features & avx512) == avx512 ? TF_AVX512
                                                                                 : TF_AVX2;
#endif
    return TF_BASELINE;
}

#endif
