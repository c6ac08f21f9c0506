#include "cpu.h"

#include "tf_cpu.h"

static const instruction_set SETS[] = {
#if defined(__x86_64__)
    {"avx512", &ff_kernels_avx512},
    {"avx2", &ff_kernels_avx2},
    {"sse2", &ff_kernels_baseline},
#elif defined(__ALTIVEC__)
    {"altivec", &ff_kernels_baseline},
#else
    {"neon", &ff_kernels_baseline},
#endif
    {NULL, NULL},
};

const instruction_set *instruction_sets(void)
{
    const instruction_set *baseline = SETS + sizeof SETS / sizeof *SETS - 2;
    return baseline - tf_best_instruction_set();
}
