"""The boundary to tf_cpu.h."""

cdef extern from "tf_cpu.h":
    int tf_best_instruction_set()

BEST = ("baseline", "avx2", "avx512")[tf_best_instruction_set()]
