#include "cpu.h"

#ifdef __x86_64__
#include <cpuid.h>

/* We ask the CPU ourselves, since __builtin_cpu_supports denies everything when Zig links. */
const instruction_set *instruction_sets(void)
{
    static const instruction_set SETS[] = {
        {"avx512", &ff_kernels_avx512}, {"avx2", &ff_kernels_avx2}, {"sse2", &ff_kernels_baseline},
        {NULL, NULL},
    };
    enum { YMM_STATE = 0x06, ZMM_STATE = 0xe6 }; /* the registers that the system must save */
    unsigned a, b, c, d, saved = 0, features = 0;
    if (__get_cpuid(1, &a, &b, &c, &d) && c & bit_OSXSAVE)
        __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    __get_cpuid_count(7, 0, &a, &features, &c, &d);
    if ((saved & YMM_STATE) != YMM_STATE || !(features & bit_AVX2)) return SETS + 2;
    if ((saved & ZMM_STATE) != ZMM_STATE || !(features & bit_AVX512BW)) return SETS + 1;
    return SETS;
}

#else
const instruction_set *instruction_sets(void)
{
#ifdef __ALTIVEC__
    static const instruction_set SETS[] = {{"altivec", &ff_kernels_baseline}, {NULL, NULL}};
#else
    static const instruction_set SETS[] = {{"neon", &ff_kernels_baseline}, {NULL, NULL}};
#endif
    return SETS;
}
#endif
