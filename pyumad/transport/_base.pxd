cdef class Transport:
    cpdef send(self, list mads)
    cpdef list receive(self)
    cpdef double now(self) except? -1
    cpdef wait(self, double deadline)
