# distutils: sources = fact_filter/benchmark/stages.c
# distutils: libraries = firmware
# cython: boundscheck=False, wraparound=False
"""Loops over events and rows without the interpreter, which would be timed with them."""

from libc.stdint cimport int16_t, int64_t, uint8_t, uintptr_t

import numpy as np

from fact_data.errors import DataError

from fact_filter.chain._chain cimport (
    FF_PIXELS, Settings, Tables, Workspace, ff_chain, ff_image, ff_tables)
from fact_filter.model._estimate cimport CompiledModel, ff_model

cdef extern from "stages.h" nogil:
    """
    #define NAME(name) #name " "
    #define STAGE_NAMES FF_STAGES(NAME)
    """
    const char *STAGE_NAMES
    const char *COMPILER_VERSION "__VERSION__"
    enum:
        FF_N_STAGES

    const char *ff_time_stages(
        const ff_chain *, const ff_tables *, const ff_model *, const uint8_t *samples,
        const uint8_t *start_cells, ff_image *, int64_t *spent_ns, float *score)

ctypedef void (*row_function)(const void *, const float *, double *) noexcept nogil

STAGES = tuple(STAGE_NAMES.decode().split())
# Clang's version names it; GCC's is only a number.
COMPILER = ("GCC " if COMPILER_VERSION.decode()[0].isdigit() else "") + COMPILER_VERSION.decode()


def time_events(
    Settings settings not None, Tables tables not None, Workspace workspace not None,
    CompiledModel model not None, const int16_t[:, :, ::1] samples,
    const int16_t[:, ::1] start_cells,
):
    """Judge each event. Returns the nanoseconds that each spent in each stage, and its score."""
    cdef Py_ssize_t event, count = samples.shape[0]
    assert np.shape(samples) == (count, FF_PIXELS, tables.n_samples)
    assert np.shape(start_cells) == (count, FF_PIXELS)
    spent_ns, scores = np.zeros((count, FF_N_STAGES), np.int64), np.empty(count, np.float32)
    cdef int64_t[:, ::1] spent = spent_ns
    cdef float[::1] score = scores
    cdef const char *problem = NULL
    with nogil:
        for event in range(count):
            problem = ff_time_stages(
                &settings.c, tables.c, &model.c, <const uint8_t *>&samples[event, 0, 0],
                <const uint8_t *>&start_cells[event, 0], workspace.c, &spent[event, 0],
                &score[event])
            if problem:
                break
    if problem:
        raise DataError(problem.decode())
    return spent_ns, scores


def predict_singly(forest, const float[:, ::1] rows):
    """A compiled forest's one output for each row, asked one row at a time as the daemon does."""
    assert forest.forest.n_values == 1 and forest.forest.n_features == rows.shape[1]
    cdef row_function predict = <row_function><uintptr_t>forest.row_function
    cdef const void *context = <const void *><uintptr_t>forest.row_context
    outputs = np.empty(rows.shape[0])
    cdef double[::1] out = outputs
    cdef Py_ssize_t row
    with nogil:
        for row in range(rows.shape[0]):
            predict(context, &rows[row, 0], &out[row])
    return outputs
