cimport cython


@cython.final
cdef class DirectedRoute:
    cdef bytes hops
