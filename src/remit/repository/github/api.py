"""A client for GitHub's REST API that follows its rules on rate limits, redirects and pages."""

import hashlib
import json
import math
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

import httpx2

from remit.http_client import read_at_most, run_with_deadline
from remit.model.limits import MIB
from remit.model.loose_json import LooseJson
from remit.model.text.durations import format_duration
from remit.model.text.safe_text import make_printable
from remit.repository.errors import RepositoryUnavailable, RepositoryUnreachable
from remit.repository.git import POLL_SECONDS, StopCheck

_HEADERS = {"accept": "application/vnd.github+json", "x-github-api-version": "2022-11-28", "user-agent": "Remit"}
_TIMEOUT_SECONDS = 30.0
_MAX_RESPONSE_BYTES = 16 * MIB
_MAX_REDIRECTS = 5
_DEFAULT_WAIT = 60.0
_LONGEST_WAIT = 3600.0


@dataclass(frozen=True)
class GitHubResponse:
    """A response from GitHub's API, read whole. `url` is where it came from, after any redirect."""

    status: int
    url: str
    headers: Mapping[str, str]
    next_page: str | None
    body: LooseJson
    """The JSON, or the text as a string if a media type other than JSON was asked for."""

    @property
    def message(self) -> str:
        """GitHub's error messages, as one short printable line."""
        errors = self.body["errors"].items
        messages = [self.body["message"].text, *(each.text or each["message"].text for each in errors)]
        return " ".join(make_printable(": ".join(filter(None, messages))).split())[:300]

    @property
    def summary(self) -> str:
        """A sentence that gives the status and GitHub's message, for the end of an error."""
        return f"GitHub answered HTTP {self.status}" + (f': "{self.message}"' if self.message else ".")


class GitHubClient:
    """A client for one GitHub server. Every process in the home waits out a rate limit that any of them meets."""

    def __init__(self, url: str, rate_limits: Path, check: StopCheck, wait_budget: float) -> None:
        """`rate_limits` is the folder of markers. `wait_budget` is the seconds that may be spent, in all, waiting."""
        self._url, self._rate_limits, self.check, self._wait_budget = url, rate_limits, check, wait_budget
        self._client: httpx2.Client | None = None

    def close(self) -> None:
        if self._client:
            self._client.close()

    def call(
        self,
        method: str,
        path: str,
        token: str,
        account: str,
        body: Any = None,
        headers: Mapping[str, str] | None = None,
        *,
        follows_redirects: bool = True,
    ) -> GitHubResponse:
        """Make a request, following redirects within the API and waiting out rate limits.

        `account` stands for whoever the rate limit is counted against. `headers` have names in lower case, such as
        `accept` and `if-none-match`. Raises RepositoryUnavailable for a temporary failure.
        """
        url, redirects = path if "://" in path else self._url + path, 0
        marker = self._rate_limits / hashlib.sha256(f"{self._url} {account}".encode()).hexdigest()[:16]
        while True:
            if not url.lower().startswith(f"{self._url}/") or redirects > _MAX_REDIRECTS:
                detail = "GitHub's answer led away from its API, or in a circle. Check `[github]` in config.toml."
                raise RepositoryUnreachable(detail)
            self._wait_out_rate_limit(marker)
            response = self._send_request(method, url, token, body, headers or {})
            if (wait := _get_requested_wait(response)) is not None:
                _record_wait(marker, wait)
            if response.status in (301, 302, 307, 308) and follows_redirects:
                url, redirects = urljoin(url, response.headers.get("location", "/")), redirects + 1
            elif response.status >= 500:
                raise RepositoryUnavailable(response.summary, wait)
            elif not _is_rate_limit(response):
                return response

    def _wait_out_rate_limit(self, marker: Path) -> None:
        """Sleep until the marker's modification time, or raise RepositoryUnavailable if that exceeds the budget."""
        try:
            wait = marker.stat().st_mtime - time.time()
        except FileNotFoundError:
            return
        if wait > _LONGEST_WAIT + 1:  # the clock has been set back
            return
        if wait > self._wait_budget:
            duration = format_duration(timedelta(seconds=math.ceil(wait)))
            raise RepositoryUnavailable(f"GitHub's rate limit holds for another {duration}.", wait)
        self._wait_budget -= max(0.0, wait)
        until = time.monotonic() + wait
        while (left := until - time.monotonic()) > 0:
            self.check()
            time.sleep(min(left, POLL_SECONDS))

    def _send_request(self, method: str, url: str, token: str, body: Any, headers: Mapping[str, str]) -> GitHubResponse:
        sent = {**headers, "authorization": f"Bearer {token}"}

        def exchange() -> GitHubResponse:
            self._client = self._client or httpx2.Client(timeout=_TIMEOUT_SECONDS, headers=_HEADERS)
            with self._client.stream(method, url, json=body, headers=sent) as reply:
                return _read_response(reply, url, token)

        self.check()
        if not (future := run_with_deadline(exchange, _TIMEOUT_SECONDS, self.check)).done():
            raise RepositoryUnavailable(f"{self._url} did not answer within {_TIMEOUT_SECONDS:g} s.")
        if error := future.exception():  # the library's message is left out, as it can quote a header
            raise RepositoryUnavailable(f"No answer could be had from {self._url} ({type(error).__name__}).")
        return future.result()


def _read_response(response: httpx2.Response, url: str, token: str) -> GitHubResponse:
    if (content := read_at_most(_MAX_RESPONSE_BYTES, response.iter_bytes())) is None:
        raise OverflowError
    content = content.replace(token.encode(), b"[token]")
    is_text = response.is_success and not response.request.headers["accept"].endswith("json")
    try:
        body = content.decode(errors="replace") if is_text else json.loads(content)
    except (ValueError, RecursionError):
        if response.is_success and response.status_code != 204:
            raise
        body = None
    link = response.links.get("next", {}).get("url")
    return GitHubResponse(response.status_code, url, response.headers, link and urljoin(url, link), LooseJson(body))


def _is_rate_limit(response: GitHubResponse) -> bool:
    has_limit_headers = "retry-after" in response.headers or response.headers.get("x-ratelimit-remaining") == "0"
    return response.status == 429 or (
        response.status == 403 and (has_limit_headers or "rate limit" in response.message.lower())
    )


def _get_requested_wait(response: GitHubResponse) -> float | None:
    """Return the seconds that GitHub asks us to wait, if it asks.

    In the order that GitHub documents, that is `Retry-After`, the reset of a limit that is used up, or else a minute.
    """
    after, reset = (response.headers.get(name, "")[:12] for name in ("retry-after", "x-ratelimit-reset"))
    if after.isdecimal():
        wait = float(after)
    elif response.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        wait = float(reset) - time.time()
    elif _is_rate_limit(response):
        wait = _DEFAULT_WAIT
    else:
        return None
    return min(max(wait, 1.0), _LONGEST_WAIT)


def _record_wait(marker: Path, seconds: float) -> None:
    """Record the end of a wait as the marker's modification time, so that no other run or retry asks before it."""
    marker.parent.mkdir(mode=0o700, exist_ok=True)
    marker.touch()
    os.utime(marker, (time.time() + seconds,) * 2)
