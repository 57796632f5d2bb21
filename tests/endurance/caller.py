"""Sends events and starts runs by hand, as a careful client would: under a key, again until it has an answer."""

import random
import threading
from collections import defaultdict, deque
from itertools import count

import httpx2


class Caller(threading.Thread):
    """A thread that keeps sending events and starting runs, and records the answers."""

    def __init__(self, installation, seed):
        super().__init__(daemon=True)
        self._send = {"hook": installation.send_event, "by-hand": installation.start_by_hand}
        self._random, self._unanswered = random.Random(seed), deque()
        self._finishing, self._abandoned = threading.Event(), threading.Event()
        self.answers = defaultdict(set)
        """The ids of the runs that it was told of, by task and key."""
        self.surprises = []

    def repeat(self, task, key):
        self._unanswered.append((task, key))

    def finish(self):
        self._finishing.set()

    def close(self):
        self._abandoned.set()

    def run(self):
        numbers = count()
        while not self._abandoned.wait(self._random.uniform(0, 0.05 if self._unanswered else 0.5)):
            if self._unanswered:
                if self._is_answered(*self._unanswered[0]):
                    self._unanswered.popleft()
            elif self._finishing.is_set():
                return
            elif (number := next(numbers)) % 5 == 4 and self.answers:
                self.repeat(*self._random.choice(list(self.answers)))
            else:
                self.repeat("by-hand" if number % 2 else "hook", f"key-{number}")

    def _is_answered(self, task, key):
        try:
            answer = self._send[task](key)
        except httpx2.TransportError:
            return False
        if answer.is_success:
            self.answers[task, key].add(answer.json()["run" if task == "hook" else "id"])
        elif answer.status_code not in (429, 503):
            self.surprises.append(f"{task} {key}: {answer.status_code} {answer.text}")
        return answer.status_code not in (429, 503)
