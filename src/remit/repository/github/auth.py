"""Signing in for one repository. The App's rights are lent only to an owner who has those rights there themselves."""

import re
from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from remit.model.advice import ask_to_set_secrets
from remit.model.outcome import AttemptEnded, Reason
from remit.model.repository import TOKEN_SECRET, GitHubAccess
from remit.repository.errors import RepositoryUnreachable
from remit.repository.git import GitFailed
from remit.repository.github.api import Answer, Api
from remit.repository.github.app import App, may_publish

_TURNED_DOWN = re.compile(r"could not read Username|Authentication failed|returned error: 401")


@dataclass
class Entry:
    """A token, and what it opens."""

    api: Api
    host: str
    name: str
    token: str = field(repr=False)
    account: str = field(repr=False)
    renew: Callable[[], str] | None = None
    """For the App's tokens, which last an hour."""
    default_branch: str | None = None

    @property
    def url(self) -> str:
        return f"{self.host}/{self.name}.git"

    @property
    def git_settings(self) -> dict[str, str]:
        basic = b64encode(f"x-access-token:{self.token}".encode()).decode()
        return {"http.extraHeader": f"Authorization: Basic {basic}", "http.followRedirects": "false"}

    def call(self, method: str, path: str, body: Any = None) -> Answer:
        """A path is taken from the repository's own."""
        path = path if "://" in path else f"/repos/{self.name}{path}"
        if (answer := self.api.call(method, path, self.token, self.account, body)).status == 401 and self.renew:
            self.token = self.renew()
            answer = self.api.call(method, path, self.token, self.account, body)
        if answer.status == 401:
            raise self._turned_down()
        return answer

    def with_git(self, step: Callable[[dict[str, str]], object]) -> None:
        """Do a step that git must sign in for, once more if the App's token has run out."""
        for renew in (self.renew, None):
            try:
                step(self.git_settings)
            except GitFailed as failure:
                if not _TURNED_DOWN.search(failure.stderr):
                    raise
                if not renew:
                    raise self._turned_down() from failure
                self.token = renew()
            else:
                return

    def _turned_down(self) -> AttemptEnded:
        if self.renew:
            return AttemptEnded(Reason.GITHUB_SIGN_IN, "GitHub does not take the token that it gave the App.")
        detail = "GitHub does not take your token, which may have expired " + ask_to_set_secrets(TOKEN_SECRET) + "."
        return AttemptEnded(Reason.GITHUB_SIGN_IN, detail)


def enter(api: Api, access: GitHubAccess, name: str, *, needs_write: bool, to_publish: bool = False) -> Entry:
    """`needs_write` checks for the rights that a pull request takes. Only `to_publish` asks for a token with them."""
    app = App(api, access.app, access.app_key) if access.app and access.app_key else None
    if not app or not (installation := app.installation(name)):
        if not access.token:
            raise RepositoryUnreachable(f"The GitHub App is not installed on {name}, or there is no such repository.")
        return _as_owner(api, access, name, needs_write)
    if needs_write and not may_publish(installation):
        detail = f"For a pull request, the GitHub App needs write access to Contents and Pull requests of {name}."
        raise RepositoryUnreachable(detail)
    if not access.login:
        _as_owner(api, access, name, needs_write)
    renew = partial(app.token, installation, name, to_publish=to_publish)
    entry = Entry(api, access.url, name, renew(), f"installation {installation.body['id'].value}", renew)
    _look_up(entry, needs_write)
    if access.login:
        answer = entry.call("GET", f"/collaborators/{access.login}/permission")
        if answer.body["permission"].text not in ("admin", "write", *(() if needs_write else ("read",))):
            raise _no_access(f"Your GitHub login, {access.login},", name, needs_write)
    return entry


def _as_owner(api: Api, access: GitHubAccess, name: str, needs_write: bool) -> Entry:
    token = access.token or ""
    if not re.fullmatch(r"[!-~]+", token):
        raise AttemptEnded(Reason.GITHUB_SIGN_IN, f"{TOKEN_SECRET} holds characters that no token has.")
    entry = Entry(api, access.url, name, token, token)
    if not _look_up(entry, needs_write).body["permissions.push"].value and needs_write:
        raise _no_access("Your token", name, needs_write)
    return entry


def _look_up(entry: Entry, needs_write: bool) -> Answer:
    """Also takes on its new name, if it has been renamed."""
    answer = entry.call("GET", "")
    if answer.status != 200 or not re.fullmatch(r"[\w-]+/[\w.-]+", answer.body["full_name"].text):
        whose = "the App" if entry.renew else "your token"
        raise RepositoryUnreachable(f"{entry.name} does not exist, or {whose} may not see it. {answer.quoted}")
    if needs_write and answer.body["archived"].value:
        raise RepositoryUnreachable(f"{entry.name} is archived, so it takes no pull request.")
    entry.name, entry.default_branch = answer.body["full_name"].text, answer.body["default_branch"].text or None
    return answer


def _no_access(who: str, name: str, needs_write: bool) -> AttemptEnded:
    right = f"push to {name}, which a pull request takes" if needs_write else f"read {name}"
    return RepositoryUnreachable(f"{who} may not {right}.")
