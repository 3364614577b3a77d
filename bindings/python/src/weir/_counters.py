"""The dictionaries that the `counters` and `peers` methods return. Times are in seconds."""

from typing import Literal, TypedDict

Wait = Literal["peer", "credit", "network", "memory", "message"]


class StreamCounters(TypedDict):
    messages: int
    bytes: int
    frames_queued: int
    credits: int
    debloat_limit: int
    waiting: Wait | None
    waited: dict[Wait, float]


class PeerCounters(TypedDict):
    address: str
    connected: bool
    streams: int
    frames_sent: int
    frames_resent: int
    frames_received: int
    packets_dropped: int
    round_trip: float
    congestion_window: int
    silence: float
    shared_memory: bool
    mtu: int


class NodeCounters(TypedDict):
    peers: int
    streams_sending: int
    streams_receiving: int
    memory_limit: int
    memory_used: int
    packets_dropped: int
