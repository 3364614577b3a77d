import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import weir

ANY_PORT = "127.0.0.1:0"
# Only a test that is about to fail waits this long.
PATIENCE = 30
# More than a stream's credit and its sender's queue hold together.
LARGE = 32 << 20


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def stall(out):
    """Sends until the stream takes no more, and returns the number of messages."""
    count = 0
    with pytest.raises(TimeoutError):
        while True:
            out.send(bytes(100_000), timeout=0.1)
            count += 1
    return count


@pytest.fixture
def node():
    opened = weir.Node(ANY_PORT)
    yield opened
    opened.__exit__(Exception, None, None)


@pytest.fixture
def peer():
    opened = weir.Node(ANY_PORT)
    yield opened
    opened.__exit__(Exception, None, None)


@pytest.fixture
def pair(node, peer):
    """The two ends of a stream from `node` to `peer`."""
    return node.open(peer.address, bytearray(b"name")), peer.accept(PATIENCE)


@pytest.fixture
def in_thread():
    pool = ThreadPoolExecutor(16)
    yield pool.submit
    pool.shutdown(wait=False)


@pytest.fixture
def start():
    """Starts Python with these arguments."""
    children = []

    def start_child(*arguments):
        command = [sys.executable, "-u", "-X", "dev", "-W", "ignore:This process", *arguments]
        pipe = subprocess.PIPE
        children.append(subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True))
        return children[-1]

    yield start_child
    for child in children:
        with child:
            child.kill()


@pytest.fixture
def program(start, peer):
    """Starts a program in which `node` is open, and PEER is the address of the fixture `peer`."""
    prelude = (
        "import os, sys, threading, time, weir\n"
        f"PEER, ANY_PORT, LARGE = {peer.address!r}, {ANY_PORT!r}, {LARGE}\n"
        "node = weir.Node(ANY_PORT)\n"
    )
    return lambda source: start("-c", prelude + textwrap.dedent(source))


def output_of(child):
    """What a program prints, which must succeed without a complaint."""
    output, errors = child.communicate(timeout=PATIENCE)
    assert (child.returncode, errors) == (0, "")
    return output
