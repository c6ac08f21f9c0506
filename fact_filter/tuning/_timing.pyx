"""timing.h for a compiled forest."""

from libc.stdint cimport uintptr_t

import numpy as np

cdef extern from "timing.h" nogil:
    enum: FF_TIMING_EVENT_BYTES
    ctypedef void ff_timed_forest(const void *, const float *, double *)
    double ff_time_per_event(
        ff_timed_forest *, const void *, const float *, size_t, size_t, unsigned char *, double *
    )


def nanoseconds_per_event(compiled, const float[:, ::1] rows):
    if compiled.forest.n_values != 1 or compiled.forest.n_features != rows.shape[1] or not len(rows):
        raise ValueError("timing needs a forest with one output, and rows with its features")
    cdef ff_timed_forest *predict = <ff_timed_forest *><uintptr_t>compiled.row_function
    cdef const void *context = <const void *><uintptr_t>compiled.row_context
    cdef unsigned char[::1] event = np.empty(FF_TIMING_EVENT_BYTES, np.uint8)
    cdef double[::1] times = np.empty(len(rows))
    return ff_time_per_event(
        predict, context, &rows[0, 0], rows.shape[0], rows.shape[1], &event[0], &times[0]
    )
