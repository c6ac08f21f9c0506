# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""The inner loops of leaf refinement. None holds the GIL; Problem has checked every index."""

from cpython.pythread cimport (
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
    PyThread_type_lock,
)
from libc.math cimport expf
from libc.stdint cimport int32_t, int64_t, uint8_t

import numpy as np

cdef extern from *:
    void __builtin_prefetch(const void *) nogil

cdef enum:
    ROWS_PER_MERGE = 512

# All that an update needs lies in one cache line.
cdef struct Weight:
    float value
    float step
    float shrink  # step x penalty / rows that touch it: Niu et al. (2011), equation 2.3
    int32_t slot  # its place among the protected weights, or -1

WEIGHT = np.dtype([("value", "f4"), ("step", "f4"), ("shrink", "f4"), ("slot", "i4")])


def add_margins(const int32_t[:, ::1] leaves, const double[::1] weights, double[::1] margins):
    """margins[row] += the weights of the row's leaves."""
    cdef Py_ssize_t row, tree
    cdef double total
    with nogil:
        for row in range(leaves.shape[0]):
            total = 0
            for tree in range(leaves.shape[1]):
                total += weights[leaves[row, tree]]
            margins[row] += total


def add_to_leaves(const int32_t[:, :] leaves, const double[::1] amounts, double[::1] totals):
    """totals[leaf] += the amounts of the rows that reach it."""
    cdef Py_ssize_t row, tree
    with nogil:
        for row in range(leaves.shape[0]):
            for tree in range(leaves.shape[1]):
                totals[leaves[row, tree]] += amounts[row]


cdef inline float residual(float margin, uint8_t label) noexcept nogil:
    return 1 / (1 + expf(-margin)) - label


cdef class Hogwild:
    """Weights that any number of threads may sweep over at once.

    Unprotected weights are read and written with no lock, so an update is lost now and then.
    Protected ones are too crowded for that: each thread updates its own copy, and merges the
    change under the lock every few hundred rows.
    """

    cdef const int32_t[:, ::1] leaves
    cdef const uint8_t[::1] labels
    cdef const float[::1] offsets
    cdef Weight[::1] weights
    cdef const int64_t[::1] protected
    cdef PyThread_type_lock lock

    def __cinit__(self, leaves, labels, offsets, weights):
        self.leaves, self.labels, self.offsets, self.weights = leaves, labels, offsets, weights
        self.protected = np.flatnonzero(weights["slot"] >= 0).astype(np.int64)
        self.lock = PyThread_allocate_lock()
        if self.lock == NULL:
            raise MemoryError

    def __dealloc__(self):
        if self.lock != NULL:
            PyThread_free_lock(self.lock)

    def sweep(self, const int64_t[::1] rows, float rate, bint lock_each_row):
        """One step of SGD for each of these rows."""
        cdef Py_ssize_t n_protected = self.protected.shape[0], n_trees = self.leaves.shape[1]
        cdef float[:, ::1] copies = np.zeros((2, n_protected + 1), np.float32)
        cdef float *own = &copies[0, 0]
        cdef float *at_merge = &copies[1, 0]
        cdef Py_ssize_t i, ahead
        with nogil:
            for i in range(rows.shape[0]):
                if n_protected and i % ROWS_PER_MERGE == 0:
                    self.merge(own, at_merge)
                if i + 8 < rows.shape[0]:
                    for ahead in range(0, n_trees + 15, 16):
                        __builtin_prefetch(&self.leaves[rows[i + 8], 0] + ahead)
                    __builtin_prefetch(&self.labels[rows[i + 8]])
                    __builtin_prefetch(&self.offsets[rows[i + 8]])
                if lock_each_row:
                    PyThread_acquire_lock(self.lock, WAIT_LOCK)
                self.step(rows[i], rows[min(i + 1, rows.shape[0] - 1)], rate, own)
                if lock_each_row:
                    PyThread_release_lock(self.lock)
            self.merge(own, at_merge)

    cdef inline void step(
        self, Py_ssize_t row, Py_ssize_t next_row, float rate, float *own
    ) noexcept nogil:
        cdef const int32_t *leaves = &self.leaves[row, 0]
        cdef const int32_t *next_leaves = &self.leaves[next_row, 0]
        cdef Weight *weights = &self.weights[0]
        cdef Weight *weight
        cdef float *value
        cdef float margin = self.offsets[row], error
        cdef Py_ssize_t tree, n_trees = self.leaves.shape[1]
        for tree in range(n_trees):
            __builtin_prefetch(&weights[next_leaves[tree]])
            weight = &weights[leaves[tree]]
            margin += own[weight.slot] if weight.slot >= 0 else weight.value
        error = residual(margin, self.labels[row])
        for tree in range(n_trees):
            weight = &weights[leaves[tree]]
            value = &own[weight.slot] if weight.slot >= 0 else &weight.value
            value[0] -= rate * (weight.step * error + weight.shrink * value[0])

    cdef void merge(self, float *own, float *at_merge) noexcept nogil:
        cdef Py_ssize_t slot
        cdef Weight *weight
        PyThread_acquire_lock(self.lock, WAIT_LOCK)
        for slot in range(self.protected.shape[0]):
            weight = &self.weights[self.protected[slot]]
            weight.value += own[slot] - at_merge[slot]
            own[slot] = at_merge[slot] = weight.value
        PyThread_release_lock(self.lock)
