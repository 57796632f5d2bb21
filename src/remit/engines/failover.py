"""Decides which of a task's models takes the next request after a failure, and how long to wait before that.

The built-in agent and the gateway share this rule. pydantic-ai's own retries and fallbacks belong to its `Agent`, which
neither of them uses, and would send every request to a model that has asked to be left alone.
"""

import math
import random
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from remit.engines.model_errors import ModelFault, ProviderFailure
from remit.model.advice import Advice
from remit.model.outcome import Reason
from remit.model.request import Endpoint

FIRST_DELAY = 0.5
LONGEST_DELAY = 30.0
QUICK_TRIES = 3
"""How often in a row a model is tried before a fallback. A change of model loses what the provider has cached."""
QUICK_SECONDS = 5.0
"""The longest wait that is preferred to a fallback."""
REST_SECONDS = 300.0
"""How long a fallback stands in before the model that it replaced is tried again."""
FIRST_CONTACT_SECONDS = 60.0
"""How long to wait for providers that have never answered. No work is lost yet, and the address may be wrong."""
_LAST_SECONDS = 0.5  # too little for a reply


@dataclass
class _ModelState:
    """What is known of one model's failures. Times are on the monotonic clock."""

    endpoint: Endpoint
    error: ProviderFailure | None = None
    failures: int = 0
    """How many there have been since its last reply."""
    ready_at: float = -math.inf
    rests_until: float = -math.inf


class Failover:
    """Keeps track of the failures of an attempt's models, for any number of threads.

    For each request, `choose` a model until one answers, and report each try by `record_failure` or `record_reply`.
    """

    def __init__(
        self,
        endpoints: Sequence[Endpoint],
        time_left: Callable[[], float | None],
        add_note: Callable[[str], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._states = {endpoint: _ModelState(endpoint) for endpoint in endpoints}
        self._time_left = time_left
        self._add_note = add_note
        self._clock = clock
        self._lock = threading.Lock()
        self._first_failed_at = math.inf
        self._has_made_contact = False
        self._last_to_answer = endpoints[0]
        self._notes_since_reply: set[str] = set()
        self._warnings: dict[Endpoint, str] = {}
        self.endpoints = tuple(endpoints)
        self.current = endpoints[0]
        """The model that was chosen last."""

    @property
    def warnings(self) -> tuple[str, ...]:
        """A sentence for each fallback that has answered, with the reason, for the receipt."""
        with self._lock:
            return tuple(self._warnings.values())

    def choose(self, failed: Mapping[Endpoint, ProviderFailure]) -> tuple[Endpoint, float]:
        """Return the model for a request's next try, and the seconds to wait first.

        `failed` has the request's last failure at each model that it has been to. Raises ProviderFailure when no model
        can take the request, or none before the time is up.
        """
        with self._lock:
            for endpoint, error in failed.items():
                if self._is_request_at_fault(endpoint, error):
                    raise error
            now = self._clock()
            until = now + (math.inf if (left := self._time_left()) is None else left - _LAST_SECONDS)
            if not self._has_made_contact:
                until = min(until, self._first_failed_at + FIRST_CONTACT_SECONDS)
            willing = [state for at, state in self._states.items() if at not in failed or failed[at].is_passing]
            if not (in_time := [state for state in willing if not state.failures or state.ready_at <= until]):
                raise self._give_up(failed)
            chosen = next((state for state in in_time if state.rests_until <= now), None)
            chosen = chosen or min(in_time, key=lambda state: max(state.ready_at, now))
            self._note_choice(chosen, seconds := max(chosen.ready_at - now, 0))
            self.current = chosen.endpoint
            return chosen.endpoint, seconds

    def record_failure(self, endpoint: Endpoint, error: ProviderFailure) -> None:
        with self._lock:
            state, now = self._states[endpoint], self._clock()
            state.error = error
            self._has_made_contact |= error.fault is not ModelFault.UNREACHABLE
            self._first_failed_at = min(self._first_failed_at, now)
            if self._is_request_at_fault(endpoint, error):
                return
            state.failures += 1
            if error.is_passing:
                state.ready_at = max(state.ready_at, now + _compute_delay(state.failures, error.retry_after))
            if not error.is_passing or state.failures >= QUICK_TRIES or state.ready_at > now + QUICK_SECONDS:
                state.rests_until = max(state.ready_at, now + REST_SECONDS)

    def record_reply(self, endpoint: Endpoint) -> None:
        with self._lock:
            self._has_made_contact, self._last_to_answer = True, endpoint
            self._notes_since_reply.clear()
            state, first = self._states[endpoint], next(iter(self._states.values()))
            state.failures, state.rests_until = 0, -math.inf
            if state is not first and first.failures:
                warning = f"The fallback {endpoint.name} answered in place of {first.endpoint.name}. {first.error}"
                self._warnings.setdefault(endpoint, warning)

    def _is_request_at_fault(self, endpoint: Endpoint, error: ProviderFailure) -> bool:
        """Whether it is for the agent to mend the request. A model that is new to it may just not fit this agent."""
        is_in_use = endpoint == self._last_to_answer
        return error.fault is ModelFault.TOO_LONG or (error.fault is ModelFault.REJECTED and is_in_use)

    def _note_choice(self, chosen: _ModelState, seconds: float) -> None:
        name, previous = chosen.endpoint.name, self._states[self.current]
        if chosen.error and (seconds or (chosen is previous and chosen.failures)):  # a short wait may be over already
            asked = chosen.error.retry_after or 0
            how_long = f" {math.ceil(asked):,} s, as asked," if asked >= 1 else ""
            note = f"Waiting{how_long} to try {name} again."
        elif chosen is not previous:
            note = f"Going on with {name}."
        else:
            return
        if note not in self._notes_since_reply:  # one outage is one note, however its errors are worded
            self._notes_since_reply.add(note)
            cause = chosen if seconds else previous
            self._add_note(f"{note} {cause.error}" if cause.failures else note)

    def _give_up(self, failed: Mapping[Endpoint, ProviderFailure]) -> ProviderFailure:
        """Return one error that has each model's failure. A later request starts afresh."""
        errors = {at: error for at, state in self._states.items() if (error := failed.get(at, state.error))}
        sentences: list[str] = []
        for endpoint, error in errors.items():
            sentences += [f"{endpoint.name}:"] if len(errors) > 1 else []
            sentences.append(error.detail or "")
            if error.is_passing and (asked := error.retry_after or 0) > QUICK_SECONDS:
                sentences.append(f"It asked for a wait of {math.ceil(asked):,} s, for which there was no time.")
            self._states[endpoint].ready_at = -math.inf
        # An outage of any of them is the run's reason, since the next run may find that model back.
        *_, cause = sorted(errors.values(), key=lambda error: error.reason is Reason.UNAVAILABLE)
        return ProviderFailure(cause.fault, cause.reason, Advice(" ").join(sentences))


def _compute_delay(failures: int, asked: float | None) -> float:
    """Return the wait after this many failures in a row: what the provider asked for, or else one that doubles."""
    doubled = min(FIRST_DELAY * 2 ** min(failures - 1, 16), LONGEST_DELAY) * random.uniform(0.75, 1)
    if asked is None:
        return doubled
    return asked if failures < QUICK_TRIES else max(asked, doubled)  # or "0 s" each time would be a flood
