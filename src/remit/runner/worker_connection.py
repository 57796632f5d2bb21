"""What a runner does with its connection to the worker during a job: ask a question, and notice the worker's death."""

import os
import pickle
import select
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection

from remit.model.outcome import AttemptEnded, Reason
from remit.runner.job import OwnerQuestion
from remit.wakeup_pipe import WakeupPipe


def ask_worker(worker: Connection, question: OwnerQuestion) -> str:
    """Put a question to the task's owner, through the worker, and wait for the answer.

    Raises AttemptEnded if none comes in time, or if the run is cancelled meanwhile.
    """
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
def watch_worker_death(connection_fd: int) -> Iterator[int]:
    """Yield a descriptor that turns readable when the worker has died, and not when it only cancels."""
    if sys.platform == "linux":
        with select.epoll() as hang_up:
            hang_up.register(connection_fd, select.EPOLLRDHUP)
            yield hang_up.fileno()
        return
    death, worker_pid, done = WakeupPipe(), os.getppid(), threading.Event()

    def poll_parent() -> None:
        while 1 != os.getppid() == worker_pid and not done.wait(0.1):  # an orphan's parent is process 1
            pass
        death.wake()

    threading.Thread(target=poll_parent, name="worker", daemon=True).start()
    try:
        yield death.fileno()
    finally:
        done.set()
        death.close()
