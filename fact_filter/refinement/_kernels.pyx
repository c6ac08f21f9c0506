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

cdef extern from * nogil:
    """
    /* Asking for a line as its writer saves a second exchange with the other cores. Compilers
     * leave that out for baseline x86-64, where CPUs that lack the instruction skip it. */
    #ifdef __x86_64__
    #define prefetch_to_write(address) __asm__("prefetchw %0" : : "m"(*(const char *)(address)))
    #else
    #define prefetch_to_write(address) __builtin_prefetch(address, 1)
    #endif
    """
    void prefetch_to_write(const void *)
    void __builtin_prefetch(const void *)

cdef enum:
    ROWS_AHEAD = 12  # when a row's own data are fetched
    WEIGHTS_AHEAD = 2  # when its weights are

cdef struct Weight:
    float value
    float step
    float shrink  # step x penalty / rows that touch it, as in Niu et al. (2011)
    float value_at_merge  # in a thread's copy

WEIGHT = np.dtype([(name, np.float32) for name in ("value", "step", "shrink", "value_at_merge")])


def add_margins(const int32_t[:, ::1] leaves, const double[::1] weights, double[::1] margins):
    """margins[row] += the weights of the row's leaves."""
    cdef Py_ssize_t row, tree
    cdef Py_ssize_t n_trees = leaves.shape[1]
    cdef double even, odd  # two sums, so that no addition waits for the one before
    with nogil:
        for row in range(leaves.shape[0]):
            even, odd = weights[leaves[row, n_trees - 1]] if n_trees % 2 else 0, 0
            for tree in range(0, n_trees - 1, 2):
                even += weights[leaves[row, tree]]
                odd += weights[leaves[row, tree + 1]]
            margins[row] += even + odd


def add_to_leaves(const int32_t[:, :] leaves, const double[::1] amounts, double[::1] totals):
    """totals[leaf] += the amounts of the rows that reach it."""
    cdef Py_ssize_t row, tree
    with nogil:
        for row in range(leaves.shape[0]):
            for tree in range(leaves.shape[1]):
                totals[leaves[row, tree]] += amounts[row]


cdef inline Weight *locate(Weight **tables, int32_t place) noexcept nogil:
    return tables[place < 0] + place


cdef class Hogwild:
    """Weights that any number of threads may sweep over at once.

    `places` says where in `weights` each row's leaves are. The protected weights come first, and
    have negative places. The others are read and written with no lock, so an update is lost now
    and then. The protected ones are too crowded for that: each thread updates its own copy, and
    merges the change under the lock every `rows_per_merge` rows.
    """

    cdef const int32_t[:, ::1] places
    cdef const uint8_t[::1] labels
    cdef const float[::1] offsets
    cdef Weight[::1] weights
    cdef Py_ssize_t n_protected, rows_per_merge
    cdef PyThread_type_lock lock

    def __cinit__(self, places, labels, offsets, weights, n_protected, rows_per_merge):
        self.places, self.labels, self.offsets, self.weights = places, labels, offsets, weights
        self.n_protected, self.rows_per_merge = n_protected, rows_per_merge
        self.lock = PyThread_allocate_lock()
        if self.lock == NULL:
            raise MemoryError

    def __dealloc__(self):
        if self.lock != NULL:
            PyThread_free_lock(self.lock)

    def sweep(self, const int64_t[::1] rows, float rate, bint lock_each_row, bint anneal=False):
        """One step of SGD for each of these rows. With `anneal`, the rate falls to 0 on the way."""
        cdef float fall = rate / max(rows.shape[0], 1) if anneal else 0
        cdef Weight[::1] own = np.zeros(self.n_protected + 1, WEIGHT)
        cdef Weight *tables[2]
        tables[0], tables[1] = &self.weights[0] + self.n_protected, &own[self.n_protected]
        cdef Py_ssize_t i, last = rows.shape[0] - 1
        with nogil:
            for i in range(rows.shape[0]):
                if self.n_protected and i % self.rows_per_merge == 0:
                    self.merge(&own[0])
                self.fetch(rows[min(i + ROWS_AHEAD, last)])
                if lock_each_row:
                    PyThread_acquire_lock(self.lock, WAIT_LOCK)
                self.step(tables, rows[i], rows[min(i + WEIGHTS_AHEAD, last)], rate - fall * i)
                if lock_each_row:
                    PyThread_release_lock(self.lock)
            self.merge(&own[0])

    cdef inline void fetch(self, Py_ssize_t row) noexcept nogil:
        cdef Py_ssize_t tree, n_trees = self.places.shape[1]
        for tree in range(0, n_trees + 15, 16):
            __builtin_prefetch(&self.places[row, min(tree, n_trees - 1)])
        __builtin_prefetch(&self.labels[row])
        __builtin_prefetch(&self.offsets[row])

    cdef inline void step(
        self, Weight **tables, Py_ssize_t row, Py_ssize_t later_row, float rate
    ) noexcept nogil:
        cdef const int32_t *places = &self.places[row, 0]
        cdef const int32_t *later_places = &self.places[later_row, 0]
        cdef Weight *weight
        cdef float margin = self.offsets[row], error
        cdef Py_ssize_t tree, n_trees = self.places.shape[1]
        for tree in range(n_trees):
            margin += locate(tables, places[tree]).value
        error = 1 / (1 + expf(-margin)) - self.labels[row]
        for tree in range(n_trees):
            prefetch_to_write(locate(tables, later_places[tree]))
            weight = locate(tables, places[tree])
            weight.value -= rate * (weight.step * error + weight.shrink * weight.value)

    cdef void merge(self, Weight *own) noexcept nogil:
        cdef Py_ssize_t i
        PyThread_acquire_lock(self.lock, WAIT_LOCK)
        for i in range(self.n_protected):
            self.weights[i].value += own[i].value - own[i].value_at_merge
            own[i] = self.weights[i]
            own[i].value_at_merge = own[i].value
        PyThread_release_lock(self.lock)
