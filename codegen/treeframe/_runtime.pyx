# distutils: sources = codegen/treeframe/runtime_simd.c
# cython: binding=False, auto_pickle=False
"""The boundary between Python and the kernels, with a short path for plain arrays."""

from cpython.buffer cimport (
    PyBUF_C_CONTIGUOUS, PyBUF_RECORDS_RO, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer,
)
from libc.stdint cimport int64_t, uint8_t, uintptr_t

import numpy as np


cdef extern from "runtime.h" nogil:
    ctypedef struct tf_forest:
        size_t n_features, n_values

    ctypedef enum tf_question:
        TF_MEANS, TF_BEST, TF_ACCEPT, TF_PER_TREE

    ctypedef struct tf_job:
        tf_question question
        size_t column
        double threshold
        size_t n_rows
        const float *rows
        void *out

    ctypedef struct tf_kernels:
        void *walk_lockstep
        void *predict
        void *accept
        void (*run_rows)(const tf_forest *, const tf_job *) noexcept nogil
        int (*run_blocks)(const tf_forest *, const void *, const tf_job *) noexcept nogil

    const tf_kernels *tf_kernels_for(const char *instruction_set)


MEANS, BEST, ACCEPT, PER_TREE = TF_MEANS, TF_BEST, TF_ACCEPT, TF_PER_TREE

cdef object ndarray = np.ndarray
cdef object empty = np.empty
cdef tuple VERDICTS = (np.array([False]), np.array([True]))


cdef const tf_kernels *kernels_for(str instruction_set) except NULL:
    cdef const tf_kernels *kernels = tf_kernels_for(instruction_set.encode())
    if kernels == NULL:
        raise ValueError(f"there are no kernels for {instruction_set}")
    return kernels


def addresses(str instruction_set):
    cdef const tf_kernels *kernels = kernels_for(instruction_set)
    return {
        "walk_lockstep": <uintptr_t>kernels.walk_lockstep,
        "predict": <uintptr_t>kernels.predict,
        "accept": <uintptr_t>kernels.accept,
    }


def run(str instruction_set, uintptr_t forest, uintptr_t blocks, tf_question question,
        const float[:, ::1] rows, out, size_t column, double threshold):
    cdef const tf_kernels *kernels = kernels_for(instruction_set)
    cdef Py_buffer view
    cdef bint done = True
    PyObject_GetBuffer(out, &view, PyBUF_WRITABLE | PyBUF_C_CONTIGUOUS)
    cdef tf_job job = tf_job(question, column, threshold, rows.shape[0], &rows[0, 0], view.buf)
    with nogil:
        if blocks:
            done = kernels.run_blocks(<tf_forest *>forest, <void *>blocks, &job)
        else:
            kernels.run_rows(<tf_forest *>forest, &job)
    PyBuffer_Release(&view)
    if not done:
        raise MemoryError("no memory for a block of rows")


cdef class RowCalls:
    """Answers for a one-row array of floats directly; all else goes to the subclass."""

    cdef const tf_kernels *kernels
    cdef const tf_forest *tables
    cdef float[::1] row  # shared, but filled and read without releasing the GIL
    cdef tuple shape  # of one row's means
    cdef list labels  # one-element arrays, if this is a classifier with one output
    cdef dict columns  # by label
    cdef bint regressor

    def __init__(self, str instruction_set, uintptr_t forest, tuple classes):
        self.kernels = kernels_for(instruction_set)
        self.tables = <tf_forest *>forest
        self.row = empty(self.tables.n_features, np.float32)
        self.regressor = not classes
        n_values = self.tables.n_values
        self.shape = (1, n_values)
        if self.regressor and n_values == 1:
            self.shape = (1,)
        self.columns = {None: 0} if self.regressor else {}
        if len(classes) == 1:
            self.labels = list(classes[0][:, None])
            self.columns = {label: i for i, label in enumerate(classes[0].tolist())}

    cdef bint take_row(self, X) except -1:
        """Copy X to self.row if it is one row of float32 or float64."""
        cdef Py_buffer view
        cdef size_t i, n = self.tables.n_features
        cdef float *row = &self.row[0]
        if type(X) is not ndarray:
            return False
        try:
            PyObject_GetBuffer(X, &view, PyBUF_RECORDS_RO)
        except ValueError:  # dates and the like have no buffer
            return False
        cdef char kind = view.format[0]  # a swapped or unaligned array's starts with a prefix
        cdef bint fits = (
            view.ndim == 2 and view.shape[0] == 1 and <size_t>view.shape[1] == n
            and view.strides[1] == view.itemsize and (kind == b"f" or kind == b"d")
        )
        if fits and kind == b"f":
            for i in range(n):
                row[i] = (<const float *>view.buf)[i]
        elif fits:
            for i in range(n):
                row[i] = <float>(<const double *>view.buf)[i]
        PyBuffer_Release(&view)
        return fits

    cdef void ask(self, tf_question question, void *out, size_t column, double threshold) noexcept:
        cdef tf_job job = tf_job(question, column, threshold, 1, &self.row[0], out)
        self.kernels.run_rows(self.tables, &job)

    cdef object row_means(self, X):
        cdef Py_buffer view
        out = empty(self.shape)  # before take_row, since it may let another thread run
        if not self.take_row(X):
            return None
        PyObject_GetBuffer(out, &view, PyBUF_WRITABLE)
        self.ask(TF_MEANS, view.buf, 0, 0)
        PyBuffer_Release(&view)
        return out

    def predict_proba(self, X):
        """The probability of each class, as the estimator gives it."""
        out = self.row_means(X) if self.labels is not None else None
        return self._predict_proba(X) if out is None else out

    def predict(self, X):
        """Labels or values, as the estimator gives them."""
        cdef int64_t best = 0
        if self.labels is not None and self.take_row(X):
            self.ask(TF_BEST, &best, 0, 0)
            return self.labels[best].copy()
        out = self.row_means(X) if self.regressor else None
        return self._predict(X) if out is None else out

    def accept(self, X, label=None, double threshold=0.5, output=0):
        """Per row, whether the probability of `label` is at least `threshold`.

        It stops once the remaining trees cannot change that. A regressor takes no label.
        """
        cdef uint8_t verdict = 0
        column = self.columns.get(label) if output == 0 else None
        if column is not None and threshold == threshold and self.take_row(X):
            self.ask(TF_ACCEPT, &verdict, column, threshold)
            return VERDICTS[verdict].copy()
        return self._accept(X, label, threshold, output)
