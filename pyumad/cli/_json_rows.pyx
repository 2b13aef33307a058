"""The rows of a big table as JSON. A column has few distinct values, so each is formatted once."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_GET_SIZE
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from libc.string cimport memcmp, memcpy


@cython.final
cdef class Member:
    """One column, and the text of its latest value."""

    cdef object name, show, column
    cdef dict texts  # by raw value
    cdef bytes raw, text
    cdef Py_ssize_t size

    def __init__(self, name, show):
        self.name, self.show, self.texts = name, show, {}

    cdef start(self, table):
        self.column = table.column(self.name)
        self.raw = self.column._packed()
        self.size = len(self.raw) // len(table)

    cdef inline int move_to(self, Py_ssize_t row) except -1:
        cdef const char *value = PyBytes_AS_STRING(self.raw) + row * self.size
        if row and memcmp(value, value - self.size, self.size) == 0:
            return 0
        key = value[:self.size]
        self.text = self.texts.get(key)
        if self.text is None:
            self.text = self.texts[key] = self.show(self.column[row]).encode("ascii")
        return 0


def json_rows(table, members, Py_ssize_t rows_at_once):
    cdef list columns = [Member(name, show) for name, show in members.items()]
    cdef Member member
    cdef char *out = NULL
    cdef char *larger
    cdef Py_ssize_t room = 0, used, size, row
    try:
        for start in range(0, len(table), rows_at_once):
            part, used = table[start:start + rows_at_once], 0
            for member in columns:
                member.start(part)
            for row in range(len(part)):
                for member in columns:
                    member.move_to(row)
                    size = PyBytes_GET_SIZE(member.text)
                    if used + size > room:
                        room = 2 * (used + size)
                        larger = <char *>PyMem_Realloc(out, room)
                        if not larger:
                            raise MemoryError
                        out = larger
                    memcpy(out + used, PyBytes_AS_STRING(member.text), size)
                    used += size
            yield out[:used].decode("ascii")
    finally:
        PyMem_Free(out)
