"""A pool's worker process. It does one task after another, so TensorFlow and compiled programs are reused."""

import os
import pickle
import signal
import sys
import threading
import time
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any

from rlrun.stopping import SIGNALS, Stop

PROGRESS_SECONDS = 0.2


def _listen(orders: IO[bytes], tasks: SimpleQueue[tuple[bytes, Stop]]) -> None:
    """An order is a pickled task, or the reason to stop the current one."""
    stop = Stop()
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            order = pickle.load(orders)
            if isinstance(order, str):
                stop.request(order)
            else:
                tasks.put((order, stop := Stop()))
    os._exit(0)  # the pool has been closed, or its process has been killed


def main() -> None:
    # A terminal or a scheduler signals every process of the job. The pool's owner decides what follows.
    for number in SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    # The pipes leave standard input and output, which an environment may use.
    orders, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    tasks: SimpleQueue[tuple[bytes, Stop]] = SimpleQueue()
    threading.Thread(target=_listen, args=(orders, tasks), daemon=True).start()

    from rlrun.sweep.jobs import mode

    reported = 0.0

    def send(content: Any, is_last: bool = False) -> None:
        try:
            answers.write(pickle.dumps((content, is_last, mode())))
            answers.flush()
        except BrokenPipeError:
            os._exit(0)  # before the run takes this for a failure of its own

    def report(content: Any) -> None:
        nonlocal reported
        if isinstance(content, str) or time.monotonic() - reported > PROGRESS_SECONDS:
            reported = time.monotonic()
            send(content)

    while True:
        task, stop = tasks.get()
        result = pickle.loads(task)(stop, report)
        sys.stdout.flush()
        send(result, is_last=True)


if __name__ == "__main__":
    main()
