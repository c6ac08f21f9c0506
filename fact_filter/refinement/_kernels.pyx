# distutils: extra_compile_args = -funroll-loops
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
    NEAR_WEIGHTS = 32768  # so few stay in the cache of a thread that has them to itself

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


cdef inline Weight *locate(Weight *shared, Py_ssize_t to_own, Py_ssize_t place) noexcept nogil:
    """A negative place is in a thread's own copy, which lies `to_own` bytes from the shared one."""
    return <Weight *>(<char *>(shared + place) + (to_own & (place >> 31)))


cdef inline float sum_of(
    Weight *shared, Py_ssize_t to_own, const int32_t *places, Py_ssize_t n
) noexcept nogil:
    cdef float a = 0, b = 0, c = 0, d = 0  # so that no addition waits for the one before
    cdef Py_ssize_t i
    for i in range(0, n - 3, 4):
        a += locate(shared, to_own, places[i]).value
        b += locate(shared, to_own, places[i + 1]).value
        c += locate(shared, to_own, places[i + 2]).value
        d += locate(shared, to_own, places[i + 3]).value
    for i in range(n - (n & 3), n):
        a += locate(shared, to_own, places[i]).value
    return (a + b) + (c + d)


cdef inline void step(
    Weight *shared, Py_ssize_t to_own, const int32_t *places, const int32_t *later_places,
    Py_ssize_t n, float offset, float label, float rate,
) noexcept nogil:
    """Learn from one row, and ask for the weights of a later one, if it is given."""
    cdef float error = 1 / (1 + expf(-offset - sum_of(shared, to_own, places, n))) - label
    cdef Weight *weight
    cdef Py_ssize_t i
    for i in range(n):
        if later_places != NULL:
            prefetch_to_write(locate(shared, to_own, later_places[i]))
        weight = locate(shared, to_own, places[i])
        weight.value -= rate * (weight.step * error + weight.shrink * weight.value)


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

    def sweep(self, const int64_t[::1] rows, float rate, float end_rate, bint alone, bint locked):
        """One step of SGD for each of these rows. The rate moves to `end_rate` on the way.

        A thread that is `alone` needs no copy. With `locked`, it holds the lock for each step.
        """
        cdef float now, fall = (rate - end_rate) / max(rows.shape[0], 1)
        cdef bint copies = self.n_protected and not alone
        cdef bint near = alone and self.weights.shape[0] <= NEAR_WEIGHTS
        cdef Weight[::1] own = np.zeros(self.n_protected * copies + 1, WEIGHT)
        cdef Weight *shared = &self.weights[0] + self.n_protected
        cdef Py_ssize_t to_own = <char *>&own[0] - <char *>&self.weights[0]
        cdef Py_ssize_t i, row, last = rows.shape[0] - 1, n = self.places.shape[1]
        cdef const int32_t *places
        cdef const int32_t *later
        with nogil:
            for i in range(rows.shape[0]):
                if copies and i % self.rows_per_merge == 0:
                    self.merge(&own[0])
                self.fetch(rows[min(i + ROWS_AHEAD, last)])
                row, now = rows[i], rate - fall * i
                places = &self.places[row, 0]
                later = &self.places[rows[min(i + WEIGHTS_AHEAD, last)], 0]
                if locked:
                    PyThread_acquire_lock(self.lock, WAIT_LOCK)
                # Constants let the compiler drop what a case does not need.
                if near:
                    step(shared, 0, places, NULL, n, self.offsets[row], self.labels[row], now)
                elif copies:
                    step(shared, to_own, places, later, n, self.offsets[row], self.labels[row], now)
                else:
                    step(shared, 0, places, later, n, self.offsets[row], self.labels[row], now)
                if locked:
                    PyThread_release_lock(self.lock)
            if copies:
                self.merge(&own[0])

    cdef inline void fetch(self, Py_ssize_t row) noexcept nogil:
        cdef Py_ssize_t tree, n_trees = self.places.shape[1]
        for tree in range(0, n_trees + 15, 16):
            __builtin_prefetch(&self.places[row, min(tree, n_trees - 1)])
        __builtin_prefetch(&self.labels[row])
        __builtin_prefetch(&self.offsets[row])

    cdef void merge(self, Weight *own) noexcept nogil:
        cdef Py_ssize_t i
        PyThread_acquire_lock(self.lock, WAIT_LOCK)
        for i in range(self.n_protected):
            self.weights[i].value += own[i].value - own[i].value_at_merge
            own[i] = self.weights[i]
            own[i].value_at_merge = own[i].value
        PyThread_release_lock(self.lock)
