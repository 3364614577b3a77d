"""The Python half of compare.py, which does the same work as stream_rate.c.

usage: stream_rate.py SIZE SECONDS PEER|receive [SETTING]...
"""

import itertools
import sys
import time

import weir

MESSAGES_PER_CLOCK_READ = 100


def send_for(seconds: float, node: weir.Node, peer: str, patterns: list[bytes]) -> None:
    buffer = memoryview(bytearray(len(patterns[0])))
    burst = patterns * (MESSAGES_PER_CLOCK_READ // 2)
    with node.open(peer) as out:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            for pattern in burst:
                buffer[:] = pattern
                out.send(buffer)


def receive(node: weir.Node, patterns: list[bytes]) -> None:
    print(node.address, flush=True)
    incoming = node.accept()
    start = time.monotonic()
    for message, pattern in zip(incoming, itertools.cycle(patterns)):
        if message != pattern:
            sys.exit("stream_rate.py: a message is wrong")
    print(incoming.counters()["messages"] / (time.monotonic() - start))


def main(size: str, seconds: str, peer: str, *settings: str) -> None:
    patterns = [b"a" * int(size), b"b" * int(size)]
    with weir.Node("127.0.0.1:0", settings=dict(text.split("=", 1) for text in settings)) as node:
        if peer == "receive":
            receive(node, patterns)
        else:
            send_for(float(seconds), node, peer, patterns)


if __name__ == "__main__":
    main(*sys.argv[1:])
