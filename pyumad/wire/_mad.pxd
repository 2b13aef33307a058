from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t


cdef enum:
    MAD_SIZE = 256
    HEADER_SIZE = 24
    HEADROOM = 64  # the larger of umad's two headers


cpdef enum Outcome:
    MESSAGE = 0
    SENT = 1
    ANSWERING = 2
    TIMED_OUT = 3
    REFUSED = 4
    ABORTED = 5


cdef struct address_t:  # in host order, with no padding, so that it compares as bytes
    uint8_t gid[16]
    uint32_t qpn
    uint32_t qkey
    uint32_t flow_label
    uint16_t lid
    uint16_t pkey_index
    uint8_t sl
    uint8_t path_bits
    uint8_t grh_present
    uint8_t gid_index
    uint8_t hop_limit
    uint8_t traffic_class
    uint16_t unused


cdef class Address:
    cdef address_t value


cdef class Mad:
    cdef unsigned char *data  # unless borrowed, HEADROOM writable bytes lie in front of it
    cdef Py_ssize_t size
    cdef address_t peer
    # Between the engine and a transport; see `Transport`.
    cdef public int _agent, _code
    cdef public uint32_t _timeout_ms, _token
    cdef public Outcome _outcome
    cdef object lender
    cdef unsigned char *heap
    cdef unsigned char embedded[HEADROOM + MAD_SIZE]  # after a pointer, so aligned like one

    cdef int resize(self, Py_ssize_t size) except -1
    cpdef Mad _report(self, Outcome outcome, int code=*)
    cpdef Mad copy(self)
    cpdef bint is_response(self) noexcept
    cpdef bint _is_rmpp(self) noexcept


cdef Mad new_mad(Py_ssize_t size)
cdef Mad borrow_mad(object lender, unsigned char *data, Py_ssize_t size)
