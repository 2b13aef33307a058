# ibsim's preload library replaces only the plain symbols. Python.h would turn `open` into
# `open64`, and _FORTIFY_SOURCE the others into their checked twins, so they are bound by name.

from libc.math cimport ceil
from posix.unistd cimport close


cdef extern from "<poll.h>" nogil:
    struct pollfd:
        int fd
        short events, revents

    enum: POLLIN


cdef extern from * nogil:
    """
    #include <poll.h>
    extern int plain_open(const char *, int, ...) __asm__("open");
    extern ssize_t plain_read(int, void *, size_t) __asm__("read");
    extern int plain_poll(struct pollfd *, nfds_t, int) __asm__("poll");
    """
    int plain_open(const char *path, int flags, ...)
    ssize_t plain_read(int fd, void *buffer, size_t size)
    int plain_poll(pollfd *fds, unsigned long count, int timeout_ms)


cdef inline int poll_timeout(double seconds) noexcept:
    """Milliseconds for `poll`: never too few, and at most an hour."""
    return <int>ceil(max(0, min(seconds, 3600) * 1000))


cdef inline void close_once(int *fd) noexcept:
    """Closing a device can wait for its work queues, so other threads run meanwhile."""
    cdef int closing = fd[0]
    fd[0] = -1
    if closing >= 0:
        with nogil:
            close(closing)
