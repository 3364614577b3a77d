"""Reliable, ordered streams of messages between processes.

with weir.Node("127.0.0.1:7400") as node, node.open("127.0.0.1:7500", b"name") as out:
    out.send(b"hello")

with weir.Node("127.0.0.1:7500") as node:
    for message in node.accept():
        print(bytes(message))
"""

from weir import _exit
from weir._counters import NodeCounters, PeerCounters, StreamCounters
from weir._weir import (
    Cancelled,
    Closed,
    Error,
    Event,
    Message,
    Node,
    PeerLost,
    Receiver,
    Refused,
    Sender,
    Stream,
)

__all__ = [
    "Cancelled",
    "Closed",
    "Error",
    "Event",
    "Message",
    "Node",
    "NodeCounters",
    "PeerCounters",
    "PeerLost",
    "Receiver",
    "Refused",
    "Sender",
    "Stream",
    "StreamCounters",
]

_exit.register()
