"""A runner's way to put a question to its task's owner, through the worker."""

import pickle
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
