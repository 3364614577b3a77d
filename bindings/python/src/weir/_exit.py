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


def _close_in_child() -> None:
    # Depending on its version, Python waits for the child's threads before or after this.
    if threading.main_thread().is_alive():
        threading.Thread(target=_close_after_other_threads, daemon=False).start()
    else:
        close_all()


def _register_in_child(_: object = None) -> None:
    # A forked child of multiprocessing skips the atexit handlers that it has inherited.
    multiprocessing.util.Finalize(None, _close_in_child, exitpriority=0)


def register() -> None:
    atexit.register(close_all)
    multiprocessing.util.register_after_fork(register, _register_in_child)
    if multiprocessing.parent_process() is not None:
        _register_in_child()
