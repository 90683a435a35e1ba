"""Asking a run to stop at a point from which it can be resumed."""

import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from rlrun.errors import Stopped

SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR1") if hasattr(signal, name)]
UNWINDING_SECONDS = 1.5  # that the main thread gets to end the run after a second Ctrl-C


class Stop:
    """The run looks at `value` before every step of an environment, and between compiled calls."""

    def __init__(self) -> None:
        self.value, self.reason = False, ""

    def request(self, reason: str) -> None:
        self.reason = self.reason or reason
        self.value = True

    def check(self) -> None:
        if self.value:
            raise Stopped

    @property
    def exit_status(self) -> int:
        return 130 if self.reason == "SIGINT" else 75


@contextmanager
def _exiting_at_second_interrupt() -> Iterator[None]:
    """Python's handlers wait for native code to return, which a long update or a hung simulator does not."""
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    unwound = threading.Event()

    def watch() -> None:
        with reader:
            received = b""
            while number := reader.recv(1):
                received += number
                if received.count(signal.SIGINT) > 1 and not unwound.wait(UNWINDING_SECONDS):
                    os._exit(130)

    threading.Thread(target=watch, daemon=True).start()
    previous = signal.set_wakeup_fd(writer.fileno())
    try:
        yield
    finally:
        unwound.set()
        signal.set_wakeup_fd(previous)
        writer.close()


@contextmanager
def on_signals(max_seconds: float | None = None, may_exit: bool = True) -> Iterator[Stop]:
    """A `Stop` that Ctrl-C, SIGTERM, SIGUSR1 or the clock requests.

    A second Ctrl-C raises `KeyboardInterrupt`. With `may_exit`, it ends the process if that is too slow.
    """
    stop, seen = Stop(), set()

    def handle(number: int, _: Any) -> None:
        if number == signal.SIGINT and number in seen:
            raise KeyboardInterrupt
        seen.add(number)
        stop.request(signal.Signals(number).name)

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in SIGNALS:
                stack.callback(signal.signal, number, signal.signal(number, handle) or signal.SIG_DFL)
            if may_exit:
                stack.enter_context(_exiting_at_second_interrupt())
        if max_seconds is not None:
            timer = threading.Timer(min(max_seconds, threading.TIMEOUT_MAX), stop.request, ["max-time"])
            stack.callback(timer.cancel)
            timer.start()
        yield stop
