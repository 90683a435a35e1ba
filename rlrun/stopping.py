"""Asking a run to stop at a point from which it can be resumed."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rlrun.errors import Stopped

SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR1") if hasattr(signal, name)]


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
def on_signals(max_seconds: float | None = None) -> Iterator[Stop]:
    """A `Stop` that Ctrl-C, SIGTERM, SIGUSR1 or the clock requests. A second Ctrl-C interrupts at once."""
    stop, seen = Stop(), set()

    def handle(number: int, _: Any) -> None:
        if number == signal.SIGINT and number in seen:
            raise KeyboardInterrupt
        seen.add(number)
        stop.request(signal.Signals(number).name)

    is_main = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, handle) for number in SIGNALS if is_main}
    timer = threading.Timer(
        min(max_seconds or threading.TIMEOUT_MAX, threading.TIMEOUT_MAX), stop.request, ["max-time"]
    )
    timer.daemon = True
    timer.start()
    try:
        yield stop
    finally:
        timer.cancel()
        for number, handler in previous.items():
            signal.signal(number, handler)
