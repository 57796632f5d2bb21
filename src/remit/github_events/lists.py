"""Reads the new part of GitHub's lists for one poll, with conditional requests."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

from remit.model.github.payloads import read_time
from remit.model.loose_json import LooseJson
from remit.repository.errors import RepositoryUnreachable
from remit.repository.github.api import GitHubResponse
from remit.repository.github.auth import SignedInRepository

MOST_PAGES, PAGE_SIZE = 10, 100
LONGEST_CATCH_UP = timedelta(days=7)
"""As long as an event's key is sure to be kept."""
_RESERVED_SHARE = 0.2
"""The part of the hourly rate limit that polls leave for runs, and for the token's other uses."""
_LONGEST_PAUSE = 3600.0
_SAME_SECOND = timedelta(seconds=2)


@dataclass
class ListReader:
    """Reads lists whose newest members come first. Its times are by GitHub's clock, which may differ from Remit's."""

    repository: SignedInRepository
    old_etags: dict[str, str]
    start: datetime | timedelta
    """When the earliest event to take happened or, for a first poll, how long ago."""
    etags: dict[str, str] = field(default_factory=dict)
    """The ETag of the first page of each list that has been read, by its path."""
    cut_short: list[str] = field(default_factory=list)
    """The lists that had more new members than are read."""
    pause: float = 0.0
    """The seconds for which GitHub, or its rate limit, asks not to be polled again."""
    began_at: datetime | None = None

    @property
    def earliest(self) -> datetime:
        """The time before which nothing is new. It is known once a list has been read."""
        assert self.began_at
        start = self.start if isinstance(self.start, datetime) else self.began_at - self.start
        return max(start, self.began_at - LONGEST_CATCH_UP).replace(microsecond=0)

    def read(
        self,
        path: str,
        sorted_by: str | None,
        *,
        key: str | None = None,
        look_back: timedelta = timedelta(0),
        is_optional: bool = False,
    ) -> list[LooseJson]:
        """Return the members whose time `sorted_by` is not before `earliest`, or none if the list has not changed.

        `key` is where a page has them, if anywhere. A list that `is_optional` may be refused. Raises AttemptEnded.
        """
        etag, address = self.old_etags.get(path), f"{path}{'&' if '?' in path else '?'}per_page={PAGE_SIZE}"
        response = self._get(address, {"if-none-match": etag} if etag else {})
        if response.status == 304 and etag:
            self.etags[path] = etag
            return []
        if is_optional and response.status != 200:
            return []
        found = list(self._read_pages(path, response, sorted_by, key, self.earliest - look_back))
        # A second review within the second changes nothing in its pull request's entry.
        newest = read_time(found[0][sorted_by]) if found and sorted_by == "updated_at" else None
        if (etag := response.headers.get("etag")) and not (newest and newest > _read_date(response) - _SAME_SECOND):
            self.etags[path] = etag
        return found

    def _read_pages(
        self, path: str, response: GitHubResponse, sorted_by: str | None, key: str | None, earliest: datetime
    ) -> Iterator[LooseJson]:
        name = f"{self.repository.name}{path.partition('?')[0]}"
        for page in range(1, MOST_PAGES + 1):
            if response.status != 200:
                raise RepositoryUnreachable(f"{name} could not be read. {response.summary}")
            members = (response.body[key] if key else response.body).objects
            is_new = [not sorted_by or (read_time(each[sorted_by]) or earliest) >= earliest for each in members]
            yield from (each for each, is_wanted in zip(members, is_new, strict=True) if is_wanted)
            if not (response.next_page and is_new and is_new[-1]):
                return
            if page < MOST_PAGES:
                response = self._get(response.next_page, {})
        self.cut_short.append(name)

    def _get(self, address: str, headers: dict[str, str]) -> GitHubResponse:
        response = self.repository.call("GET", address, headers=headers)
        date = _read_date(response)
        self.began_at = self.began_at or date
        names = ("x-poll-interval", "x-ratelimit-limit", "x-ratelimit-remaining", "x-ratelimit-reset")
        interval, limit, remaining, reset = (_read_number(response, name) for name in names)
        until_reset = reset - date.timestamp() if remaining < limit * _RESERVED_SHARE else 0
        self.pause = min(max(self.pause, interval, until_reset), _LONGEST_PAUSE)
        return response


def _read_number(response: GitHubResponse, header: str) -> int:
    return int(text) if (text := response.headers.get(header, "")[:12]).isdecimal() else 0


def _read_date(response: GitHubResponse) -> datetime:
    try:
        return parsedate_to_datetime(response.headers.get("date", "")).astimezone(UTC)
    except ValueError:
        return datetime.now(UTC)
