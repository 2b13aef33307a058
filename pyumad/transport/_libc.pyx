"""File access that ibsim's preload library can see. Python's own `open` passes it by."""

from libc.errno cimport errno
from posix.fcntl cimport O_CLOEXEC, O_RDONLY
from posix.unistd cimport close

import os


def read_attribute(str path):
    """The text of a sysfs attribute, or None if it is missing or the driver refuses to give it."""
    cdef char[4096] page
    cdef bytes name = os.fsencode(path)
    cdef const char *c_name = name
    cdef ssize_t size = -1
    cdef int fd
    with nogil:
        fd = plain_open(c_name, O_RDONLY | O_CLOEXEC)
        if fd >= 0:
            size = plain_read(fd, page, sizeof(page))
            close(fd)
    return None if size < 0 else page[:size].decode(errors="replace").strip()


def exists(str path):
    """Whether the file is there, even if this user may not open it."""
    cdef bytes name = os.fsencode(path)
    cdef const char *c_name = name
    cdef int flags = os.O_PATH | O_CLOEXEC, fd, code
    with nogil:
        fd = plain_open(c_name, flags)
        code = errno
        if fd >= 0:
            close(fd)
    return fd >= 0 or isinstance(OSError(code, ""), PermissionError)
