"""Ctrl-C during Argon2, which the library cannot leave halfway."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def interruptibly(may_be_slow: bool, call: Callable[[], T]) -> T:
    """Returns call(). The main thread leaves a slow one to another thread, and so can walk away from it."""
    if not may_be_slow or threading.current_thread() is not threading.main_thread():
        return call()
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as failure:
            outcome.set_exception(failure)

    try:
        threading.Thread(target=run, name="gcmcrypt-argon2", daemon=True).start()
    except RuntimeError:  # Python is exiting, or is out of threads
        return call()
    return outcome.result()
