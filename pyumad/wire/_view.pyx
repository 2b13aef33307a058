"""The fast half of a record: a pointer into someone's buffer, and fields that read through it."""

from cpython.buffer cimport PyBuffer_FillInfo
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.memoryview cimport PyMemoryView_GET_BUFFER
from cpython.number cimport PyIndex_Check, PyNumber_Index
from cpython.object cimport PyObject, PyTypeObject
from libc.string cimport memcmp, memcpy, memset

from pyumad.errors import FieldError, MalformedError


cdef class Field:
    """One field of one record class. `Record.FIELDS` and `Record.field` hand these out.

    It has a `name`, an `offset` and a `width` in bits, and `component`, its bits in an SA mask.
    """

    def __init__(self, str name, Py_ssize_t offset, Py_ssize_t width, component, codec):
        if self.name is not None:
            raise AttributeError("fields are immutable")
        if not (0 <= offset < 1 << 30 and 0 <= width < 1 << 30):
            raise TypeError(f"{name} cannot be {width} bits wide at bit {offset}")
        if codec.binary and (offset | width) & 7:
            raise TypeError(f"{name} must start and end on a byte boundary")
        if not codec.binary and not 0 < width <= 64 - (offset & 7):
            raise TypeError(f"{name} must lie within eight bytes; declare it as bytes")
        self.name, self.offset, self.width = name, offset, width
        self.component, self._codec = component, codec
        self.binary = codec.binary
        if not codec.plain:
            self.decode, self.encode = codec.decode, codec.encode

    @property
    def secret(self):
        """Whether it holds a key, which is shown only on request."""
        return self._codec.secret

    def to_json(self, value, *, show_keys=False):
        """A value of this field, as in `Record.to_json`."""
        return None if self.secret and not show_keys else self._codec.to_json(value, self.width)

    def to_text(self, value, *, show_keys=False):
        """A value of this field, as in `Record.to_text`."""
        if self.secret and not show_keys:
            return "(hidden)"
        return self._codec.to_text(value, self.width)

    cdef object raw(self, const unsigned char *record):
        if self.binary:
            return PyBytes_FromStringAndSize(<char *>record + (self.offset >> 3), self.width >> 3)
        return self.load(record)

    cdef object read(self, const unsigned char *record):
        return self.raw(record) if self.decode is None else self.decode(self.raw(record))

    cdef int write(self, unsigned char *record, object value) except -1:
        cdef bytes octets
        try:
            raw = value if self.encode is None else self.encode(value)
            if self.binary:
                octets = raw
                if len(octets) > self.width >> 3:
                    raise ValueError(f"it takes at most {self.width >> 3} bytes")
                record += self.offset >> 3
                memset(record, 0, self.width >> 3)
                memcpy(record, PyBytes_AS_STRING(octets), len(octets))
            else:
                if not PyIndex_Check(raw) or (number := PyNumber_Index(raw)) >> self.width:
                    form = "" if PyIndex_Check(raw) else ", as a number"
                    raise ValueError(f"it takes 0 to {(<object>1 << self.width) - 1}{form}")
                self.store(record, number)
        except (TypeError, ValueError) as error:
            shown = "that" if self.secret else repr(value)
            raise FieldError(f"{self.name} cannot be {shown}: {error}") from None
        return 0

    def __get__(self, View record, kind):
        if record is None:
            return self
        if self.offset + self.width > record.size << 3:
            raise AttributeError(self.name)
        return self.read(record.data)

    def __set__(self, record, value):
        raise AttributeError(f"records are immutable; use replace({self.name}=...)")

    def __repr__(self):
        return f"<Field {self.name}: {self.width} bits at {self.offset}>"


cdef class View:
    """The storage of a `Record`, whose class supplies SIZE, FIELDS and the default bytes."""

    def __init__(self, /, **values):
        if self.owner is not None:
            raise AttributeError("records are immutable")
        start_from(self, type(self)._DEFAULTS, values)

    @classmethod
    def view(cls, buffer, Py_ssize_t offset=0):
        """The record at `offset` of `buffer`. Nothing is copied."""
        owner = memoryview(buffer).cast("B")
        cdef Py_buffer *memory = PyMemoryView_GET_BUFFER(owner)
        cdef Py_ssize_t size = fit(cls, offset, memory.len)
        return new_view(cls, owner, <unsigned char *>memory.buf + offset, size)

    def replace(self, /, **values):
        """A copy with these fields changed. Every other bit is kept, reserved ones too."""
        cdef View copy = new_view(type(self), None, NULL, 0)
        start_from(copy, bytes(self), values)
        return copy

    def __bytes__(self):
        return PyBytes_FromStringAndSize(<char *>self.data, self.size)

    def __getbuffer__(self, Py_buffer *buffer, int flags):
        PyBuffer_FillInfo(buffer, self, <void *>self.data, self.size, 1, flags)

    def __eq__(self, other):
        if type(other) is not type(self):
            return NotImplemented
        cdef View that = other
        return self.size == that.size and memcmp(self.data, that.data, self.size) == 0

    def __hash__(self):
        return hash(bytes(self))

    def __reduce__(self):
        return type(self).view, (bytes(self),)


cdef int start_from(View record, bytes initial, dict values) except -1:
    cdef Py_ssize_t size = fit(type(record), 0, len(initial))
    # Made from NULL, as a one-byte copy would be the interpreter's shared object.
    storage = PyBytes_FromStringAndSize(NULL, size)
    cdef unsigned char *data = <unsigned char *>PyBytes_AS_STRING(storage)
    memcpy(data, PyBytes_AS_STRING(initial), size)
    write_fields(type(record), data, values)
    record.owner, record.data, record.size = storage, data, size
    return 0


cdef View new_view(type kind, object owner, const unsigned char *data, Py_ssize_t size):
    cdef View record = (<PyTypeObject *>kind).tp_new(kind, <PyObject *>(), NULL)
    record.owner, record.data, record.size = owner, data, size
    return record


cdef Py_ssize_t fit(type kind, Py_ssize_t offset, Py_ssize_t available) except -1:
    """The size of a `kind`, given that it fits at `offset` of `available` bytes."""
    cdef Py_ssize_t size = kind.SIZE
    if offset < 0 or not 0 <= size <= available - offset:
        raise MalformedError(
            f"a {kind.__name__} takes {size} bytes, "
            f"but only {max(available - offset, 0)} are there"
        )
    return size


cdef int write_fields(type kind, unsigned char *record, dict values) except -1:
    cdef dict fields = kind._FIELDS
    cdef Py_ssize_t size = kind.SIZE
    cdef Field field
    for name, value in values.items():
        field = fields.get(name)
        if field is None:
            field = kind.field(name)
        if field is None or (field.offset + field.width + 7) >> 3 > size:
            raise FieldError(f"{name} lies outside a {kind.__name__}")
        field.write(record, value)
    return 0
