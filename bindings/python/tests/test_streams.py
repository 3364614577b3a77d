import array
import gc
import mmap
import os
import random
import select
import struct

import numpy
import pytest
from conftest import ANY_PORT, LARGE, PATIENCE, stall, until

import weir


def test_messages_arrive_in_order_and_outlive_their_node(node, in_thread):
    sizes = [0, 1, 511, 512, 9000, 16384, 16385, 70_000, 1 << 18, LARGE] + [3000] * 10_000
    sent = [random.randbytes(size) for size in sizes]

    def send(address):
        with node.open(address, b"query-7/\0\xff") as out:
            for message in sent:
                out.send(message)

    with weir.Node(ANY_PORT) as peer:
        sending = in_thread(send, peer.address)
        with peer.accept(timeout=PATIENCE) as incoming:
            assert (incoming.name, incoming.peer) == (b"query-7/\0\xff", node.address)
            received = list(incoming)
            assert incoming.receive() is None
    sending.result()
    del peer, incoming
    gc.collect()
    assert received == sent


def test_a_message_is_a_read_only_buffer(pair):
    out, incoming = pair
    out.send(b"\1\0rest")
    message = incoming.receive(PATIENCE)
    assert (bytes(message), len(message), message[0], message[2:]) == (b"\1\0rest", 6, 1, b"rest")
    assert message == bytearray(b"\1\0rest") == message
    assert message not in (b"\1\0resT", b"\1\0res", "\1\0rest", None)
    assert message.tobytes() == bytes(list(message)) == b"\1\0rest"
    assert struct.unpack_from("<H", message) == (1,)
    assert repr(message) == r"<weir.Message of 6 bytes: b'\x01\x00rest'>"
    view = memoryview(message)
    del message
    assert view.readonly and view == b"\1\0rest"


GRID = numpy.arange(120_000, dtype="<i4").reshape(40, 50, 60)
BUFFERS = {
    "bytearray": bytearray(b"abc"),
    "array": array.array("d", [1.5, 2.5]),
    "mmap": mmap.mmap(-1, 4096),
    "scalar": numpy.array(7),
    "reversed": memoryview(b"abcdef")[::-2],
    "transposed": GRID.T,
    "rows": GRID[::3, 1:9],
    "broadcast": numpy.broadcast_to(GRID[0, 0], (9, 60)),
    "empty": GRID[::2, :0],
}


@pytest.mark.parametrize("data", BUFFERS.values(), ids=BUFFERS)
def test_any_buffer_is_sent(pair, data):
    out, incoming = pair
    out.send(data)
    assert incoming.receive(PATIENCE) == memoryview(data).tobytes()


def test_a_send_that_times_out_sends_nothing(pair):
    out, incoming = pair
    count = stall(out)
    data = bytearray(1000)
    for buffer in data, memoryview(data)[::2]:
        with pytest.raises(TimeoutError):
            out.send(buffer, 0)
    del buffer
    data.clear()  # Refused while anything still holds the buffer.
    until(lambda: out.counters()["waited"]["credit"] > 0)
    out.close()
    assert [len(message) for message in incoming] == [100_000] * count


@pytest.mark.parametrize("timeout", [0, 0.01, 0.25])
def test_waits_time_out(node, pair, timeout):
    for wait in node.accept, pair[1].receive:
        with pytest.raises(TimeoutError):
            wait(timeout=timeout)


def test_an_event_overtakes_messages(pair):
    out, incoming = pair
    count = stall(out)
    out.send_event(memoryview(b"s-t-o-p")[::2])
    out.close()
    received = list(incoming)
    (at,) = [i for i, message in enumerate(received) if isinstance(message, weir.Event)]
    assert received[at] == b"stop"
    assert received[at].overtook == count - at > 0


def test_flush_sends_what_has_gathered(peer):
    with weir.Node(ANY_PORT, settings={"buffers.flush-timeout": "60s"}) as node:
        out = node.open(peer.address)
        incoming = peer.accept(PATIENCE)
        for _ in range(100):
            out.send(b"x")
        out.flush()
        assert [incoming.receive(PATIENCE) for _ in range(100)] == [b"x"] * 100


def test_wait_tells_delivered_from_read(pair):
    out, incoming = pair
    out.send(b"x")
    with pytest.raises(ValueError, match="not been finished"):
        out.wait()
    out.close()
    out.wait(timeout=PATIENCE)
    assert list(incoming) == [b"x"]
    with pytest.raises(TimeoutError):
        out.wait("read", 0.05)
    incoming.close()
    out.wait("read", PATIENCE)


def test_a_reader_that_fails_at_the_end_has_not_read_the_stream(pair):
    out, incoming = pair
    out.send(b"x")
    out.close()
    with pytest.raises(KeyError), incoming:
        raise KeyError(list(incoming))
    with pytest.raises(weir.Cancelled):
        out.wait("read", 5)


def test_cancel_reaches_the_receiver(pair):
    out, incoming = pair
    with out:
        out.cancel()
    with pytest.raises(weir.Cancelled, match="the sender has cancelled"):
        list(incoming)


@pytest.mark.parametrize("end", ["cancel", "close"])
def test_a_receiver_that_gives_up_cancels(pair, end):
    out, incoming = pair
    getattr(incoming, end)()
    with pytest.raises(weir.Cancelled, match="the receiver has cancelled"):
        while True:
            out.send(b"x" * 1000, PATIENCE)


def test_an_absent_peer_is_lost(peer):
    peer.close()
    node = weir.Node(ANY_PORT, settings={"network.connect-timeout": "200ms"})
    with node.open(peer.address) as out:
        out.send(b"x")
    with pytest.raises(weir.PeerLost, match=peer.address):
        node.close()


def test_counters(node, peer, pair):
    out, incoming = pair
    out.send(b"12345")
    out.close()
    with incoming:
        list(incoming)
    for counters in out.counters(), incoming.counters():
        assert counters.keys() == weir.StreamCounters.__required_keys__
        assert (counters["messages"], counters["bytes"]) == (1, 5)
    assert node.counters().keys() == weir.NodeCounters.__required_keys__
    assert (node.counters()["peers"], node.counters()["streams_sending"]) == (1, 1)
    (counters,) = node.peers()
    assert counters.keys() == weir.PeerCounters.__required_keys__
    assert (counters["address"], counters["connected"]) == (peer.address, True)
    assert counters["mtu"] >= 576


@pytest.mark.parametrize("polling", ["worker", "caller"])
def test_an_event_loop_needs_no_references_to_its_streams(node, polling):
    with weir.Node(ANY_PORT, settings={"polling": polling}) as peer:
        outs = {i: node.open(peer.address, str(i)) for i in range(5)}
        received = {}
        while sum(None in messages for messages in received.values()) < 5:
            assert select.select([peer], [], [], PATIENCE)[0]
            while True:
                try:
                    stream = peer.next(0)
                except TimeoutError:
                    break
                messages = received.setdefault(int(stream.name), [])
                try:
                    while None not in messages:
                        messages.append(stream.receive(0))
                except TimeoutError:
                    if int(stream.name) in outs:
                        with outs.pop(int(stream.name)) as out:
                            out.send(stream.name)
                del stream
        assert received == {i: [b"%d" % i, None] for i in range(5)}
        with pytest.raises(TimeoutError):
            peer.next(0.1)
        until(lambda: peer.counters()["streams_receiving"] == 0)


def test_next_gives_a_sender_that_has_credit_again(node, pair):
    out, incoming = pair
    for _ in range(stall(out)):
        incoming.receive(PATIENCE)
    assert node.next(PATIENCE) is out


def test_keys(tmp_path):
    key = tmp_path / "key"
    key.touch(0o600)
    key.write_text(os.urandom(32).hex() + "\n")
    with weir.Node(ANY_PORT, key) as one, weir.Node(ANY_PORT, key_file=str(key)) as other:
        one.open(other.address).close()
        assert list(other.accept(PATIENCE)) == []
        with weir.Node(ANY_PORT) as stranger, pytest.raises(weir.Refused, match="key"):
            stranger.open(one.address).send(bytes(1000), PATIENCE)


def test_settings_take_bool_int_and_str():
    settings = {"debloat.enabled": False, "buffers.memory": 64 << 20, "records.max-size": "1KiB"}
    with weir.Node(ANY_PORT, settings=settings) as node:
        assert node.counters()["memory_limit"] == 64 << 20
        with node.open(node.address) as out:
            with pytest.raises(ValueError, match="max-size"):
                out.send(bytes(2000))
            out.send(b"fits")
        assert list(node.accept(PATIENCE)) == [b"fits"]


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda out: weir.Node("127.0.0.1:x"), ValueError, "127.0.0.1:x"),
        (lambda out: weir.Node(out.peer), OSError, "in use"),
        (lambda out: weir.Node(ANY_PORT, 7), TypeError, "PathLike"),
        (lambda out: weir.Node(ANY_PORT, settings=["a=b"]), TypeError, "dict"),
        (lambda out: weir.Node(ANY_PORT, settings={"poling": 1}), ValueError, "polling"),
        (lambda out: weir.Node(ANY_PORT, settings={"polling": 1.5}), TypeError, "polling"),
        (lambda out: weir.Node(ANY_PORT, settings={"polling": "a\0"}), ValueError, "null"),
        (lambda out: weir.Node(ANY_PORT, settings={1: 1}), ValueError, "name of a setting"),
        (lambda out: weir.Node(ANY_PORT).open(out.peer, bytes(256)), ValueError, "255"),
        (lambda out: out.send("text"), TypeError, "bytes-like"),
        (lambda out: out.send(b"", -1), ValueError, "timeout"),
        (lambda out: out.send(b"", float("nan")), ValueError, "timeout"),
        (lambda out: out.send(b"", "1"), TypeError, "number"),
        (lambda out: out.send_event(bytes(129)), ValueError, "128"),
        (lambda out: out.send_event(GRID.T), ValueError, "128"),
        (lambda out: out.wait("written"), ValueError, "delivered"),
        (lambda out: weir.Sender(), TypeError, "cannot create"),
        (lambda out: weir.Event(), TypeError, "cannot create"),
    ],
)
def test_wrong_arguments_are_explained(pair, call, error, text):
    with pytest.raises(error, match=text):
        call(pair[0])
