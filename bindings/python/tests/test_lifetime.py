"""Closing, threads, garbage collection, signals, exit and fork."""

import gc
import signal
import weakref

import pytest
from conftest import ANY_PORT, LARGE, PATIENCE, output_of, stall, until

import weir


def test_use_after_close(node, peer, pair):
    out, incoming = pair
    unfinished = node.open(peer.address)
    for closed in out, incoming, node:
        closed.close()
        closed.close()
    for call in (
        lambda: out.send(b""),
        lambda: out.send_event(b""),
        out.flush,
        incoming.receive,
        lambda: unfinished.send(b""),
        lambda: node.open(peer.address),
        node.accept,
        node.next,
        node.fileno,
        node.drain,
    ):
        with pytest.raises(weir.Closed):
            call()
    out.cancel()
    incoming.cancel()
    assert (out.peer, incoming.name, node.peers()) == (peer.address, b"name", [])
    weir.Node(node.address).close()


def test_finishing_too_late_is_an_error(node, pair):
    node.close()
    with pytest.raises(weir.Closed, match="not finished"):
        pair[0].close()
    with pytest.raises(weir.PeerLost):
        list(pair[1])


def test_an_exception_cancels_a_stream(pair):
    out, incoming = pair
    with pytest.raises(KeyError), out:
        out.send(b"x")
        raise KeyError
    with pytest.raises(weir.Cancelled):
        list(incoming)


@pytest.mark.parametrize("error", [KeyError(), SystemExit(1)])
def test_an_exception_closes_a_node_without_draining(node, pair, error):
    out, incoming = pair
    with pytest.raises(type(error)), node:
        stall(out)
        out.close()
        raise error
    with pytest.raises(weir.PeerLost):
        list(incoming)


def test_close_says_when_it_could_not_drain(node, pair):
    stall(pair[0])
    pair[0].close()
    for wait in node.drain, node.close:
        with pytest.raises(TimeoutError):
            wait(timeout=0.05)
    weir.Node(node.address).close()


@pytest.mark.parametrize("how", ["close", "cancel", "close the node"])
@pytest.mark.parametrize("sending", [True, False])
def test_waiting_threads_are_released(node, peer, pair, in_thread, sending, how):
    stream, owner = (pair[0], node) if sending else (pair[1], peer)

    def use():
        while True:
            stream.send(bytes(50_000)) if sending else stream.receive()

    waits = [in_thread(use) for _ in range(3)]
    until(lambda: sum(stream.counters()["waited"].values()) > 0.05)
    {"close": stream.close, "cancel": stream.cancel, "close the node": owner.close}[how]()
    for wait in waits:
        assert type(wait.exception(PATIENCE)) is (
            weir.Cancelled if how == "cancel" else weir.Closed
        )


def test_closing_a_node_from_many_threads_releases_the_others(node, in_thread):
    waits = [in_thread(wait) for wait in (node.accept, node.accept, node.next, node.next)]
    with pytest.raises(TimeoutError):
        node.accept(0.05)
    for closing in [in_thread(node.close) for _ in range(3)]:
        closing.result(PATIENCE)
    for wait in waits:
        assert type(wait.exception(PATIENCE)) is weir.Closed


def test_threads_share_the_ends_of_a_stream(pair, in_thread):
    out, incoming = pair
    sent = [bytes([i]) * size for i in range(100) for size in (10, 5000, 100_000)]
    readers = [in_thread(lambda: [bytes(message) for message in incoming]) for _ in range(3)]
    for writer in [in_thread(lambda: [out.send(message) for message in sent]) for _ in range(3)]:
        writer.result(PATIENCE)
    out.close()
    received = [message for reader in readers for message in reader.result(PATIENCE)]
    assert sorted(received) == sorted(sent * 3)


def test_a_dropped_stream_is_cancelled(node, peer):
    out = node.open(peer.address)
    incoming = peer.accept(PATIENCE)
    del out
    with pytest.raises(weir.Cancelled):
        list(incoming)


def test_a_dropped_node_drains_while_its_thread_reads(peer):
    node = weir.Node(ANY_PORT)
    reference = weakref.ref(node)
    with node.open(peer.address) as out:
        out.send(bytes(LARGE))
    del node, out
    assert list(peer.accept(PATIENCE)) == [bytes(LARGE)]
    until(lambda: reference() is None)


def test_a_node_that_holds_streams_is_collected(node):
    peer = weir.Node(ANY_PORT)
    address = peer.address
    out = node.open(address)
    peer.next(PATIENCE)
    del peer
    gc.collect()
    weir.Node(address).close()
    with pytest.raises(weir.Error):
        stall(out)


SEND_LARGE = "out = node.open(PEER); out.send(bytes(LARGE)); out.close(); print('sent')\n"
IN_CHILD = """
import multiprocessing
def child():
    global node, out
    node = weir.Node(ANY_PORT)
    {}
process = multiprocessing.get_context("fork").Process(target=child)
process.start()
process.join()
"""


@pytest.mark.parametrize(
    "source",
    [
        SEND_LARGE,
        SEND_LARGE + "del node, out",
        f"with node:\n {SEND_LARGE} sys.exit(0)",
        "node = weir.Node(ANY_PORT, settings={'polling': 'caller'})\n" + SEND_LARGE,
        IN_CHILD.format(SEND_LARGE),
        IN_CHILD.format(f"threading.Timer(0.2, exec, [{SEND_LARGE!r}, globals()]).start()"),
    ],
    ids=["open", "dropped", "sys.exit", "no worker", "multiprocessing", "its thread"],
)
def test_finished_streams_are_delivered_at_exit(program, peer, source):
    child = program(source)
    assert child.stdout.readline() == "sent\n"
    assert list(peer.accept(PATIENCE)) == [bytes(LARGE)]
    output_of(child)


def test_exit_cancels_a_stream_that_is_open(program, peer):
    child = program("out = node.open(PEER); out.send(b'x'); input()")
    incoming = peer.accept(PATIENCE)
    child.stdin.write("\n")
    output_of(child)
    with pytest.raises(weir.Cancelled):
        list(incoming)


def test_a_loss_at_exit_is_reported(program, peer):
    child = program(SEND_LARGE)
    assert child.stdout.readline() == "sent\n"
    peer.close()
    assert "a finished stream to " + peer.address in child.communicate(timeout=PATIENCE)[1]


def test_exit_waits_neither_for_unread_streams_nor_for_daemon_threads(program):
    source = """
        other, idle = weir.Node(ANY_PORT), weir.Node(ANY_PORT)
        for one, two in (node, other), (other, node), (node, node):
            with one.open(two.address) as out:
                out.send(bytes(LARGE))
        unread = other.accept()
        silent = node.open(idle.address)
        for wait in idle.accept().receive, idle.accept, idle.next:
            threading.Thread(target=wait, daemon=True).start()
    """
    output_of(program(source))


def test_a_killed_peer_is_lost(program):
    with weir.Node(ANY_PORT, settings={"network.failure-timeout": "1s"}) as node:
        child = program(f"out = node.open({node.address!r}); input()")
        incoming = node.accept(PATIENCE)
        child.kill()
        with pytest.raises(weir.PeerLost, match=incoming.peer):
            list(incoming)


@pytest.mark.parametrize(
    "wait",
    [
        "node.accept()",
        "node.next()",
        "list(incoming)",
        "out.send(bytes(1000))",
        "out.close(); out.wait()",
        "out.close(); node.close()",
    ],
)
def test_ctrl_c_interrupts(program, wait):
    child = program(f"""
        silent, incoming = node.open(node.address), node.accept()
        out = node.open(PEER)
        out.send(bytes(LARGE))
        threading.Timer(0.1, os.kill, [os.getpid(), {signal.SIGINT.value}]).start()
        try:
            while True:
                {wait}
        except KeyboardInterrupt:
            print("interrupted")
        out.cancel()
    """)
    assert output_of(child) == "interrupted\n"


def test_a_signal_handler_may_close_the_stream_that_waits(program):
    child = program("""
        import signal
        out, incoming = node.open(node.address), node.accept()
        signal.signal(signal.SIGALRM, lambda *_: incoming.close())
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        try:
            incoming.receive()
        except weir.Closed as error:
            print(error)
    """)
    assert output_of(child) == "the stream has been closed\n"


def test_a_fork_leaves_the_parents_streams_alone(program, peer):
    child = program("""
        loop, incoming = node.open(node.address), node.accept()
        loop.send(b"k" * 2000)
        kept = incoming.receive()
        threading.Thread(target=incoming.receive, daemon=True).start()
        out = node.open(PEER, "parent")
        out.send(b"before")
        if os.fork() == 0:
            for call in (
                lambda: out.send(b"x"), out.close, incoming.receive, out.counters, node.accept,
                node.next, node.fileno, node.drain, node.peers, lambda: node.open(PEER),
            ):
                try:
                    call()
                except weir.Closed as error:
                    assert "fork" in str(error)
                else:
                    raise AssertionError(call)
            out.cancel(), incoming.close(), node.close()
            with weir.Node(ANY_PORT).open(PEER, "child") as own:
                own.send(kept)
            sys.exit()
        assert os.wait()[1] == 0
        out.send(b"after")
        out.close()
    """)
    output_of(child)
    streams = [peer.accept(PATIENCE) for _ in range(2)]
    received = {stream.name: list(stream) for stream in streams}
    assert received == {b"parent": [b"before", b"after"], b"child": [b"k" * 2000]}
