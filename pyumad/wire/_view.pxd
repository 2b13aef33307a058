from libc.stdint cimport uint64_t


cdef inline uint64_t load_bits(
    const unsigned char *data, Py_ssize_t offset, Py_ssize_t width
) noexcept nogil:
    """Read a big-endian integer that lies within eight consecutive bytes."""
    cdef Py_ssize_t end = offset + width, i
    cdef uint64_t word = 0
    for i in range(offset >> 3, (end + 7) >> 3):
        word = word << 8 | data[i]
    return word >> (-end & 7) & (~<uint64_t>0 >> (64 - width))


cdef inline void store_bits(
    unsigned char *data, Py_ssize_t offset, Py_ssize_t width, uint64_t value
) noexcept nogil:
    cdef Py_ssize_t end = offset + width, i
    cdef uint64_t mask = ~<uint64_t>0 >> (64 - width) << (-end & 7)
    value <<= -end & 7
    for i in range((end - 1) >> 3, (offset >> 3) - 1, -1):
        data[i] = <unsigned char>(data[i] & ~mask | value & mask)
        mask >>= 8
        value >>= 8


cdef class Field:
    cdef readonly str name
    cdef readonly Py_ssize_t offset, width
    cdef readonly object component, _codec
    cdef bint binary
    cdef object decode, encode

    cdef object raw(self, const unsigned char *record)
    cdef object read(self, const unsigned char *record)
    cdef int write(self, unsigned char *record, object value) except -1

    cdef inline uint64_t load(self, const unsigned char *record) noexcept nogil:
        return load_bits(record, self.offset, self.width)

    cdef inline void store(self, unsigned char *record, uint64_t value) noexcept nogil:
        store_bits(record, self.offset, self.width, value)


cdef class View:
    cdef object owner  # keeps `data` alive
    cdef const unsigned char *data
    cdef Py_ssize_t size


cdef View new_view(type kind, object owner, const unsigned char *data, Py_ssize_t size)
cdef Py_ssize_t fit(type kind, Py_ssize_t offset, Py_ssize_t available) except -1
cdef int write_fields(type kind, unsigned char *record, dict values) except -1
