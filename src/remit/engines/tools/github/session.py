"""One attempt's dealings with GitHub: its sign-in, which can only be used to read, and the actions that it asks for."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from pathlib import Path

from remit.engines.tools.github.pages import TextPages
from remit.engines.tools.offered import ToolError
from remit.model.github.actions import GitHubAction, explain_excess
from remit.model.github.diffs import format_ranges, is_one_range, list_commentable_lines
from remit.model.github.own_items import OwnItems
from remit.model.loose_json import LooseJson
from remit.model.outcome import AttemptEnded
from remit.model.request import Request
from remit.repository.errors import RepositoryUnavailable
from remit.repository.github.api import GitHubClient
from remit.repository.github.auth import SignedInRepository, sign_in_to_repository
from remit.sandbox.processes.stop_signal import StopSignal

_READ_RIGHTS = dict.fromkeys(("issues", "pull_requests", "checks", "statuses", "actions"), "read")
_RATE_LIMIT_WAIT_SECONDS = 65.0
_DOWN_SECONDS = 20.0
"""How long requests are taken without asking GitHub after it has failed, so that each does not wait for it anew."""


class GitHubSession:
    """What the GitHub tools of one attempt share. Use it within `taking_turn`, as calls may come on several threads."""

    def __init__(self, request: Request, rate_limits: Path, own: OwnItems | None) -> None:
        """`own` is what the run's event is about, or None if no event from GitHub led to the run."""
        assert request.github and request.definition.repository and request.definition.repository.on_github
        self.request, self.own, self.name = request, own, request.definition.repository.on_github
        self.actions: dict[int, GitHubAction] = {}
        """The requests that stand, by the numbers that the run was told."""
        self.pages: dict[str, TextPages] = {}
        self._access = request.github
        self._api = GitHubClient(request.github.api, rate_limits, self._raise_if_stopped, _RATE_LIMIT_WAIT_SECONDS)
        self._repository: SignedInRepository | None = None
        self._diffs: dict[int, tuple[str, list[LooseJson]]] = {}
        self._lock, self._requests_made = threading.Lock(), 0
        self._down_until = 0.0
        self._stop_signal: StopSignal | None = None

    def close(self) -> None:
        self._api.close()

    @contextmanager
    def taking_turn(self, stop_signal: StopSignal | None) -> Iterator[None]:
        """Hold the session for one call, and turn a failure to reach GitHub into a ToolError."""
        with self._lock:
            self._stop_signal = stop_signal
            try:
                yield
            except AttemptEnded as error:
                raise ToolError(error.detail or str(error)) from error

    @property
    def repository(self) -> SignedInRepository:
        self._repository = self._repository or sign_in_to_repository(
            self._api, self._access, self.name, needs_write=False, rights=_READ_RIGHTS
        )
        return self._repository

    def fetch(self, path: str, what: str) -> LooseJson:
        """Fetch one object of the repository. Raises ToolError if GitHub does not give it."""
        if (response := self.repository.call("GET", path)).status != 200:
            raise ToolError(f"{what} of {self.name} could not be read. {response.summary}")
        return response.body

    def fetch_diff(self, number: int) -> tuple[str, list[LooseJson]]:
        """Return a pull request's head commit and changed files, as they were when the attempt first asked.

        So a review is of what its agent read, even if the author has pushed since.
        """
        if number not in self._diffs:
            commit = self.fetch(f"/pulls/{number}", f"The pull request #{number}")["head.sha"].text
            self._diffs[number] = commit, list(self.repository.list_all(f"/pulls/{number}/files"))
        return self._diffs[number]

    def choose_number(self, given: int | None) -> int:
        """Return the issue or pull request that a call means, which is by default the event's."""
        if given:
            return given
        if self.own and len(self.own.numbers) == 1 and self._is_own_repository(self.own):
            return self.own.numbers[0]
        raise ToolError("Give the `number` of the issue or pull request.")

    def choose_target(self, given: int | None) -> int:
        """Return the issue or pull request to act on. Raises ToolError if the run may not act on that one."""
        if self.own and not self.own.repository:
            raise ToolError("What began this run is no longer on record, so it may act on no issue or pull request.")
        if self.own and not (self.own.numbers and self._is_own_repository(self.own)):
            raise ToolError(
                f"This run may act only on its event's issue or pull request, and its event has none in {self.name}."
            )
        if self.own and given and given not in self.own.numbers:
            own = " or ".join(f"#{number}" for number in self.own.numbers)
            raise ToolError(f"This run may act only on {own}, which its event is about.")
        return self.choose_number(given)

    def add(self, action: GitHubAction) -> int:
        """Check an action and keep it, and return its number. One that is asked for twice is kept once."""
        for key, earlier in self.actions.items():
            if replace(earlier, asked_at="", commit=None) == action:
                return key
        if excess := explain_excess(action, list(self.actions.values()), self.request.authority.permissions.github):
            raise ToolError(excess)
        action = replace(action, asked_at=_format_time(None))
        try:
            action = self._check_on_github(action) if time.monotonic() >= self._down_until else action
        except RepositoryUnavailable:  # the outbox waits for GitHub, and reports what it then refuses
            self._down_until = time.monotonic() + _DOWN_SECONDS
        self._requests_made += 1
        self.actions[self._requests_made] = action
        return self._requests_made

    def _check_on_github(self, action: GitHubAction) -> GitHubAction:
        """Raise ToolError for what GitHub would refuse, while the run can still mend it."""
        response = self.repository.call("GET", f"/issues/{action.number}" if action.number else "")
        if response.status in (404, 410):
            raise ToolError(f"{self.name} has no issue or pull request #{action.number}.")
        action = replace(action, asked_at=_format_time(response.headers.get("date")))
        if action.kind != "review" or not action.number:
            return action
        commit, files = self.fetch_diff(action.number)
        patches = {file["filename"].text: file["patch"].text for file in files}
        for comment in action.comments:
            if comment.path not in patches:
                raise ToolError(f"The pull request does not change {comment.path!r}. Say it in the review's body.")
            if comment.line not in (lines := list_commentable_lines(patches[comment.path], comment.side)):
                raise ToolError(
                    f"Line {comment.line} of {comment.path!r} is not in the diff, whose lines on the {comment.side} "
                    f"are: {format_ranges(lines)[:500] or 'none'}. Choose one, or say it in the review's body."
                )
            if comment.start_line and not is_one_range(lines, comment.start_line, comment.line):
                raise ToolError(
                    f"The `start_line` of {comment.place} must come before its `line`, in the same one of the diff's "
                    f"ranges: {format_ranges(lines)[:500]}."
                )
        return replace(action, commit=commit)

    def _is_own_repository(self, own: OwnItems) -> bool:
        return own.repository.lower() == self.name.lower() or own.repository.lower() == self.repository.name.lower()

    def _raise_if_stopped(self) -> None:
        if self._stop_signal and self._stop_signal.reason():
            raise ToolError("The run is being stopped.")


def _format_time(date_header: str | None) -> str:
    return f"{parsedate_to_datetime(date_header) if date_header else datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
