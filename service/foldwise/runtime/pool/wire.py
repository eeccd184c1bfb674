"""Messages between the server and its own workers: pickles, each after its length."""

import asyncio
import pickle
import socket
import struct
from typing import Any, BinaryIO

LENGTH = struct.Struct("!Q")
STARTED, PROGRESS, RETURNED, RAISED, THREADS = range(5)
# What the fork server says of its warm-up, each as one bare byte.
COMPILING, WARM = b"c", b"w"


def encode(message: object) -> bytes:
    pickled = pickle.dumps(message, protocol=5)
    return LENGTH.pack(len(pickled)) + pickled


def send(connection: socket.socket, message: object) -> None:
    connection.sendall(encode(message))


def receive(stream: BinaryIO) -> bytes | None:
    """The next pickle, or None when the other end has gone."""
    header = stream.read(LENGTH.size)
    return stream.read(LENGTH.unpack(header)[0]) if header else None


async def next_message(reader: asyncio.StreamReader) -> Any:
    (length,) = LENGTH.unpack(await reader.readexactly(LENGTH.size))
    return pickle.loads(await reader.readexactly(length))
