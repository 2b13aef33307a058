"""What a served fabric and its clients say to each other. `client.h` is the same in C.

A client makes calls on its connection, and each gets one reply. Opening a device file gives it a
second socket, which stands for that file: only arriving MADs cross it, so it polls as umad does,
and closing it closes the file. Its address holds the file's token, so the token follows it through
dup, fork and exec.

Every packet is a prefix and a payload. What does not fit in INLINE bytes follows in a memfd. Such
a packet is large itself, so a socket that nobody reads can hold only a few of them.

| Packet  | Code                           | Value            | Payload                      |
|---------|--------------------------------|------------------|------------------------------|
| LOOK    | Call                           |                  | a host's name                |
| reply   | errno                          | the named port   | the root of its files        |
| OPEN_*  | Call                           | the N of umadN   | a host's name                |
| reply   | errno                          | the token        | none, but the socket follows |
| WRITE   | Call                           | the token        | what was written             |
| ioctls  | Call                           | the token        | the argument, also replied   |
| arrival | the least that `read` must take |                 | what `read` gives            |

When a name is refused, the reply's payload is the error's class, a colon and its message.
"""

import os
import socket
from enum import IntEnum
from struct import Struct
from typing import NamedTuple

from pyumad.wire import Mad

PREFIX = Struct("=iIQ")  # code, size of the whole payload, value
INLINE = 1 << 16
HEADER_SIZE, OLD_HEADER_SIZE = 64, 56  # umad's, with and without a P_Key index
FILE_ADDRESS = "\0pyumad-sim-{:016x}"

# struct ib_user_mad_reg_req and ib_user_mad_reg_req2
REGISTER = Struct("=I16s3B3sBx")
REGISTER2 = Struct("=2I2B2xI16sIB3x")
AGENT = Struct("=I")

_DESCRIPTOR = Struct("i")
_ROOM_FOR_ONE = socket.CMSG_LEN(_DESCRIPTOR.size)
_SENDING, _RECEIVING = int(socket.MSG_NOSIGNAL), int(socket.MSG_CMSG_CLOEXEC)


class Call(IntEnum):
    """The high byte is the protocol's version. An ioctl's low byte is its own number."""

    REGISTER_AGENT = 0x101
    UNREGISTER_AGENT = 0x102
    ENABLE_PKEY = 0x103
    REGISTER_AGENT2 = 0x104
    LOOK = 0x110
    OPEN_UMAD = 0x111
    OPEN_ISSM = 0x112
    WRITE = 0x113


class Packet(NamedTuple):
    code: int
    size: int
    value: int
    inline: bytes
    descriptor: int  # -1 if none came; the receiver must close it


def put(
    link: socket.socket,
    code: int,
    value: int = 0,
    head: bytes = b"",
    body: Mad | None = None,
    descriptor: int = -1,
) -> None:
    """Send one packet, whose payload is `head` and then `body`."""
    rest = b"" if body is None else memoryview(body)
    size = len(head) + len(rest)
    start = PREFIX.pack(code, size, value) + head
    if size > INLINE:
        cut = INLINE - len(head)
        with open(os.memfd_create("mad"), "wb") as spill:
            spill.write(rest[cut:])
            spill.flush()
            socket.send_fds(link, [start + rest[:cut]], [spill.fileno()], _SENDING)
    elif descriptor >= 0:
        socket.send_fds(link, [start + rest], [descriptor], _SENDING)
    else:
        link.send(start + rest, _SENDING)


def get(link: socket.socket) -> Packet:
    """Receive one packet. Raises ConnectionError at the end, or if it is not one of ours."""
    data, ancillary, _, _ = link.recvmsg(PREFIX.size + INLINE, _ROOM_FOR_ONE, _RECEIVING)
    descriptor = _DESCRIPTOR.unpack(ancillary[0][2])[0] if ancillary else -1
    if len(data) >= PREFIX.size:
        code, size, value = PREFIX.unpack_from(data)
        if len(data) - PREFIX.size == min(size, INLINE):
            return Packet(code, size, value, data[PREFIX.size :], descriptor)
    if descriptor >= 0:
        os.close(descriptor)
    raise ConnectionResetError
