/* The small arrays that one-row calls return.
 *
 * Making and freeing one costs more than a small forest does. So, as CPython's zip() does with its
 * tuple, a result that nobody else holds any more is filled again. */
#ifndef TF_RESULTS_H
#define TF_RESULTS_H

#include <numpy/arrayobject.h>

/* Whether only its keeper can reach `array`, and it is still of the make of `model`. */
static inline int tf_is_spare(PyObject *array, PyObject *model)
{
    PyArrayObject *a = (PyArrayObject *)array, *b = (PyArrayObject *)model;
    const int last = PyArray_NDIM(b) - 1;
    return Py_REFCNT(array) == 1 &&
           *(PyObject **)((char *)array + PyArray_Type.tp_weaklistoffset) == NULL &&
           PyArray_FLAGS(a) == PyArray_FLAGS(b) && PyArray_DESCR(a) == PyArray_DESCR(b) &&
           PyArray_NDIM(a) == last + 1 && PyArray_DIM(a, 0) == 1 &&
           PyArray_DIM(a, last) == PyArray_DIM(b, last);
}

/* A new reference to an array like kept[0], which itself is never handed out. There are two others,
 * since a loop still holds one result while it asks for the next. */
static inline PyObject *tf_next_result(PyObject *kept)
{
    PyObject *model = PyList_GET_ITEM(kept, 0), *fresh;
    for (int i = 1; i < 3; i++) {
        PyObject *earlier = PyList_GET_ITEM(kept, i);
        if (tf_is_spare(earlier, model)) return Py_NewRef(earlier);
    }
    fresh = PyArray_NewLikeArray((PyArrayObject *)model, NPY_CORDER, NULL, 0);
    if (fresh) {
        PyObject *oldest = PyList_GET_ITEM(kept, 1);
        PyList_SET_ITEM(kept, 1, PyList_GET_ITEM(kept, 2));
        PyList_SET_ITEM(kept, 2, Py_NewRef(fresh));
        Py_DECREF(oldest);
    }
    return fresh;
}

#endif
