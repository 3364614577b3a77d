"""Closes the nodes that are still open when the process ends."""

import atexit
import multiprocessing.util
import threading

from weir._weir import close_all


def _close_after_other_threads() -> None:
    while others := [
        thread
        for thread in threading.enumerate()
        if thread.is_alive() and not thread.daemon and thread is not threading.current_thread()
    ]:
        others[0].join()
    close_all()


def _register_in_child(_: object = None) -> None:
    # A forked child of multiprocessing skips atexit. It runs these finalizers, and then waits for
    # its threads, which may still be using their nodes.
    def start() -> None:
        threading.Thread(target=_close_after_other_threads, daemon=False).start()

    multiprocessing.util.Finalize(None, start, exitpriority=0)


def register() -> None:
    atexit.register(close_all)
    multiprocessing.util.register_after_fork(register, _register_in_child)
    if multiprocessing.parent_process() is not None:
        _register_in_child()
