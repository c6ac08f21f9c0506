"""Receive messages straight from pyzmq's libzmq, without a copy.

Between two events the caches go cold, and pyzmq's own `recv` then takes half as long as the chain.
"""

from cpython.buffer cimport PyBuffer_FillInfo
from cpython.exc cimport PyErr_CheckSignals
from libc.errno cimport EAGAIN, EINTR, errno

import ctypes
import inspect

import zmq

ctypedef struct zmq_msg_t:  # opaque, and of 64 bytes since libzmq 4.1
    void *room[16]

ctypedef int (*action)(zmq_msg_t *) noexcept nogil
ctypedef int (*receiving)(zmq_msg_t *, void *, int) noexcept nogil
ctypedef void *(*data_of)(zmq_msg_t *) noexcept nogil
ctypedef size_t (*size_of)(zmq_msg_t *) noexcept nogil

# A socket works only with the library that made it, which a wheel of pyzmq brings along.
_library = ctypes.CDLL(inspect.getfile(zmq.backend.Socket))


cdef size_t address(str name):
    return ctypes.cast(_library[name], ctypes.c_void_p).value


cdef action zmq_msg_init = <action>address("zmq_msg_init")
cdef action zmq_msg_close = <action>address("zmq_msg_close")
cdef action zmq_msg_more = <action>address("zmq_msg_more")
cdef receiving zmq_msg_recv = <receiving>address("zmq_msg_recv")
cdef data_of zmq_msg_data = <data_of>address("zmq_msg_data")
cdef size_of zmq_msg_size = <size_of>address("zmq_msg_size")


cdef class Frame:
    """A buffer that cannot be written to."""

    cdef zmq_msg_t c

    def __cinit__(self):
        zmq_msg_init(&self.c)

    def __dealloc__(self):
        zmq_msg_close(&self.c)

    def __len__(self):
        return zmq_msg_size(&self.c)

    def __getbuffer__(self, Py_buffer *view, int flags):
        PyBuffer_FillInfo(view, self, zmq_msg_data(&self.c), zmq_msg_size(&self.c), True, flags)


cdef int fill(Frame frame, void *socket) except -1:
    """0 if the socket's timeout has passed."""
    cdef int error = EINTR
    while error == EINTR:
        with nogil:
            error = errno if zmq_msg_recv(&frame.c, socket, 0) < 0 else 0
        PyErr_CheckSignals()
    if error and error != EAGAIN:
        raise zmq.ZMQError(error)
    return not error


def receive(size_t socket):
    """The frames of the next message, or None. `socket` is `underlying` of one that is open."""
    cdef list frames = []
    cdef Frame frame = None
    while frame is None or zmq_msg_more(&frame.c):
        frame = Frame.__new__(Frame)
        if not fill(frame, <void *>socket):
            return None
        if len(frames) < 4:  # a fourth is enough to have the message refused
            frames.append(frame)
    return frames
