"""A MAD as the umad device reads and writes it: behind a struct ib_user_mad_hdr."""

from libc.errno cimport EINVAL, ETIMEDOUT
from libc.stdint cimport uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy, memset
from posix.unistd cimport pread

from pyumad.wire._mad cimport HEADER_SIZE, Mad, Outcome, new_mad


cdef extern from "<arpa/inet.h>" nogil:
    uint16_t htons(uint16_t)
    uint16_t ntohs(uint16_t)
    uint32_t htonl(uint32_t)
    uint32_t ntohl(uint32_t)


cdef extern from "<rdma/ib_user_mad.h>" nogil:
    struct ib_user_mad_hdr:
        uint32_t id, status, timeout_ms, retries, length, qpn, flow_label
        uint16_t lid, pkey_index
        uint8_t sl, path_bits, grh_present, gid_index, hop_limit, traffic_class
        uint8_t gid[16]


def header_of(Mad mad not None, size_t header_size, uint32_t retries=0):
    cdef ib_user_mad_hdr header
    memset(&header, 0, sizeof(header))
    header.id, header.length = mad.agent, header_size + mad.size
    header.timeout_ms, header.retries = mad.timeout_ms, retries
    header.status = ETIMEDOUT if mad.outcome == Outcome.TIMED_OUT else 0
    header.qpn, header.lid, header.sl = htonl(mad.peer.qpn), htons(mad.peer.lid), mad.peer.sl
    header.path_bits, header.pkey_index = mad.peer.path_bits, mad.peer.pkey_index
    header.grh_present, header.gid_index = mad.peer.grh_present, mad.peer.gid_index
    header.hop_limit, header.traffic_class = mad.peer.hop_limit, mad.peer.traffic_class
    header.flow_label = htonl(mad.peer.flow_label)
    memcpy(header.gid, mad.peer.gid, sizeof(header.gid))
    return (<char *>&header)[:min(header_size, sizeof(header))]


def message_of(packet, Py_ssize_t header_size):
    cdef bytes start = packet.inline
    cdef Py_ssize_t size = packet.size, done = len(start), count
    cdef int spill = packet.descriptor
    cdef ib_user_mad_hdr header
    if not (0 <= header_size <= <Py_ssize_t>sizeof(header) and header_size + HEADER_SIZE <= done <= size):
        raise OSError(EINVAL, "too short for a MAD")
    cdef Mad mad = new_mad(size - header_size)
    memset(&header, 0, sizeof(header))
    memcpy(&header, <char *>start, header_size)
    memcpy(mad.data, <char *>start + header_size, done - header_size)
    while done < size:
        count = pread(spill, mad.data + done - header_size, size - done, done - len(start))
        if count <= 0:
            raise OSError(EINVAL, "the rest of the MAD is missing")
        done += count

    # A program may leave anything in the bits that the wire has no room for.
    mad.agent, mad.timeout_ms = header.id, header.timeout_ms
    mad.outcome = Outcome.TIMED_OUT if header.status else Outcome.MESSAGE
    mad.peer.qpn, mad.peer.qkey = ntohl(header.qpn) & 0xFFFFFF, 0x80010000
    mad.peer.lid, mad.peer.sl = ntohs(header.lid), header.sl & 0xF
    mad.peer.path_bits, mad.peer.pkey_index = header.path_bits & 0x7F, header.pkey_index
    if header.grh_present:
        mad.peer.grh_present, mad.peer.gid_index = True, header.gid_index
        mad.peer.hop_limit, mad.peer.traffic_class = header.hop_limit, header.traffic_class
        mad.peer.flow_label = ntohl(header.flow_label) & 0xFFFFF
        memcpy(mad.peer.gid, header.gid, sizeof(header.gid))
    return mad, header.retries
