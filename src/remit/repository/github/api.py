"""Calls of GitHub's REST API, with its rules on rate limits, redirects and pages."""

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

from remit.http_client import at_most, waited_for
from remit.model.limits import MIB
from remit.model.loose_json import LooseJson
from remit.model.text.durations import format_duration
from remit.model.text.safe_text import printable
from remit.repository.errors import RepositoryUnavailable, RepositoryUnreachable
from remit.repository.git import POLL_SECONDS, StopCheck

_HEADERS = {"accept": "application/vnd.github+json", "x-github-api-version": "2022-11-28", "user-agent": "Remit"}
_SECONDS = 30.0
_ANSWER_BYTES = 16 * MIB
_REDIRECTS = 5
_UNSAID_WAIT = 60.0
_LONGEST_WAIT = 3600.0


@dataclass(frozen=True)
class Answer:
    status: int
    url: str
    headers: Mapping[str, str]
    next_page: str | None
    body: LooseJson

    @property
    def said(self) -> str:
        words = [self.body["message"].text, *(each["message"].text for each in self.body["errors"].items)]
        return " ".join(printable(": ".join(filter(None, words))).split())[:300]

    @property
    def quoted(self) -> str:
        return f"GitHub answered HTTP {self.status}" + (f': "{self.said}"' if self.said else ".")


class Api:
    def __init__(self, url: str, waits: Path, check: StopCheck, patience: float) -> None:
        """`patience`: the seconds that it may spend in all waiting out a rate limit."""
        self._url, self._waits, self._check, self._patience = url, waits, check, patience
        self._client: httpx2.Client | None = None

    def close(self) -> None:
        if self._client:
            self._client.close()

    def call(self, method: str, path: str, token: str, account: str, body: Any = None) -> Answer:
        """`account` stands for whoever the rate limit is counted against. Raises Unavailable for a passing fault."""
        url, redirects = path if "://" in path else self._url + path, 0
        marker = self._waits / hashlib.sha256(f"{self._url} {account}".encode()).hexdigest()[:16]
        while True:
            if not url.lower().startswith(f"{self._url}/") or redirects > _REDIRECTS:
                detail = "GitHub's answer led away from its API, or in a circle. Check `[github]` in config.toml."
                raise RepositoryUnreachable(detail)
            self._wait_out(marker)
            answer = self._exchange(method, url, token, body)
            if (wait := _wait_asked(answer)) is not None:
                _note_wait(marker, wait)
            if answer.status in (301, 302, 307, 308):
                url, redirects = urljoin(url, answer.headers.get("location", "/")), redirects + 1
            elif answer.status >= 500:
                raise RepositoryUnavailable(answer.quoted, wait)
            elif not _is_rate_limit(answer):
                return answer

    def _wait_out(self, marker: Path) -> None:
        """The time is on the disk, so that no other run or retry asks before it either."""
        try:
            wait = marker.stat().st_mtime - time.time()
        except FileNotFoundError:
            return
        if wait > _LONGEST_WAIT + 1:  # the clock has been set back
            return
        if wait > self._patience:
            lasts = format_duration(timedelta(seconds=math.ceil(wait)))
            raise RepositoryUnavailable(f"GitHub's rate limit holds for another {lasts}.", wait)
        self._patience -= max(0.0, wait)
        until = time.monotonic() + wait
        while (left := until - time.monotonic()) > 0:
            self._check()
            time.sleep(min(left, POLL_SECONDS))

    def _exchange(self, method: str, url: str, token: str, body: Any) -> Answer:
        def exchange() -> Answer:
            self._client = self._client or httpx2.Client(timeout=_SECONDS, headers=_HEADERS)
            with self._client.stream(method, url, json=body, headers={"authorization": f"Bearer {token}"}) as got:
                return _read(got, url, token)

        self._check()
        if not (asked := waited_for(exchange, _SECONDS, self._check)).done():
            raise RepositoryUnavailable(f"{self._url} did not answer within {_SECONDS:g} s.")
        if error := asked.exception():  # not in the library's words, which can quote a header
            raise RepositoryUnavailable(f"No answer could be had from {self._url} ({type(error).__name__}).")
        return asked.result()


def _read(response: httpx2.Response, url: str, token: str) -> Answer:
    if (content := at_most(_ANSWER_BYTES, response.iter_bytes())) is None:
        raise OverflowError
    try:
        body = json.loads(content.replace(token.encode(), b"[token]"))
    except (ValueError, RecursionError):
        if response.is_success:
            raise
        body = None
    link = response.links.get("next", {}).get("url")
    return Answer(response.status_code, url, response.headers, link and urljoin(url, link), LooseJson(body))


def _is_rate_limit(answer: Answer) -> bool:
    is_told = "retry-after" in answer.headers or answer.headers.get("x-ratelimit-remaining") == "0"
    return answer.status == 429 or (answer.status == 403 and (is_told or "rate limit" in answer.said.lower()))


def _wait_asked(answer: Answer) -> float | None:
    """In the order that GitHub gives: `Retry-After`, the reset of a limit that is used up, or else a minute."""
    after, reset = (answer.headers.get(name, "")[:12] for name in ("retry-after", "x-ratelimit-reset"))
    if after.isdecimal():
        wait = float(after)
    elif answer.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        wait = float(reset) - time.time()
    elif _is_rate_limit(answer):
        wait = _UNSAID_WAIT
    else:
        return None
    return min(max(wait, 1.0), _LONGEST_WAIT)


def _note_wait(marker: Path, seconds: float) -> None:
    marker.parent.mkdir(mode=0o700, exist_ok=True)
    marker.touch()
    os.utime(marker, (time.time() + seconds,) * 2)
