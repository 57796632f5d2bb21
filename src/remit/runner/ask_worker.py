"""A runner's way to put a question to its task's owner, through the worker, and to notice the worker's death."""

import os
import pickle
import select
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection

from remit.model.outcome import AttemptEnded, Reason
from remit.runner.job import Question


def ask_worker(worker: Connection, question: Question) -> str:
    try:
        worker.send_bytes(pickle.dumps(question))
        if not worker.poll(question.seconds):
            raise AttemptEnded(Reason.QUESTION_UNANSWERED)
        answer = worker.recv()
    except (EOFError, ConnectionError):
        answer = None
    if not isinstance(answer, str):
        raise AttemptEnded(Reason.REQUESTED)
    return answer


@contextmanager
def worker_gone(line: int) -> Iterator[int]:
    """A descriptor that turns readable when the worker has died, and not when it only cancels."""
    if sys.platform == "linux":
        with select.epoll() as hang_up:
            hang_up.register(line, select.EPOLLRDHUP)
            yield hang_up.fileno()
        return
    (reader, writer), worker, done = os.pipe(), os.getppid(), threading.Event()

    def look() -> None:
        while 1 != os.getppid() == worker and not done.wait(0.1):  # an orphan's parent is process 1
            pass
        os.close(writer)

    threading.Thread(target=look, name="worker", daemon=True).start()
    try:
        yield reader
    finally:
        done.set()
        os.close(reader)
