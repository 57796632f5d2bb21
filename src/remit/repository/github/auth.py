"""Signs in to one repository on GitHub, with the App's token or the owner's, to call its API and to clone it.

The App's rights are lent only to an owner who has those rights on the repository themselves.
"""

import re
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from remit.model.advice import ask_to_set_secrets
from remit.model.loose_json import LooseJson
from remit.model.outcome import AttemptEnded, Reason
from remit.model.repository import TOKEN_SECRET, GitHubAccess
from remit.repository.errors import RepositoryUnreachable
from remit.repository.git import Git, GitFailed
from remit.repository.github.api import GitHubClient, GitHubResponse
from remit.repository.github.app import GitHubApp, can_publish
from remit.repository.lfs import LfsObject
from remit.repository.mirror import Mirror

if TYPE_CHECKING:
    from remit.repository.sources import RemoteSource

_GIT_SIGN_IN_FAILED = re.compile(r"could not read Username|Authentication failed|returned error: 401")


@dataclass
class SignedInRepository:
    """A repository on GitHub, with a token for calling its API and running git against it."""

    api: GitHubClient
    host: str
    name: str
    """The repository's full name, as in `acme/shop`."""
    token: str = field(repr=False)
    account: str = field(repr=False)
    """Whoever GitHub counts the token's rate limit against."""
    renew: Callable[[], str] | None = None
    """Gets a new token from the App, whose tokens last an hour. None if the token is the owner's own."""
    default_branch: str | None = None

    @property
    def url(self) -> str:
        return f"{self.host}/{self.name}.git"

    @property
    def git_settings(self) -> dict[str, str]:
        """Git's settings to sign in. The token goes to this repository alone, and not to where LFS files are kept."""
        basic = b64encode(f"x-access-token:{self.token}".encode()).decode()
        return {f"http.{self.url}.extraHeader": f"Authorization: Basic {basic}", "http.followRedirects": "false"}

    def call(
        self, method: str, path: str, body: Any = None, headers: Mapping[str, str] | None = None
    ) -> GitHubResponse:
        """Call the API at a whole URL, or at a path below the repository's. The App's token is renewed if need be."""
        path = path if "://" in path else f"/repos/{self.name}{path}"
        response = self.api.call(method, path, self.token, self.account, body, headers)
        if response.status == 401 and self.renew:
            self.token = self.renew()
            response = self.api.call(method, path, self.token, self.account, body, headers)
        if response.status == 401:
            raise self._token_rejected_error()
        return response

    def list_all(self, path: str, key: str | None = None, most_pages: int = 50) -> Iterator[LooseJson]:
        """Yield the members of a list, fetching each page as it is needed. `key` is where a page has them, if anywhere.

        Raises RepositoryUnreachable if GitHub refuses, or if there are more than `most_pages` pages of 100.
        """
        page = f"{path}{'&' if '?' in path else '?'}per_page=100"
        for _ in range(most_pages):
            if (response := self.call("GET", page)).status != 200:
                raise RepositoryUnreachable(
                    f"{self.name}{path.partition('?')[0]} could not be read. {response.summary}"
                )
            yield from (response.body[key] if key else response.body).objects
            if not response.next_page:
                return
            page = response.next_page
        raise RepositoryUnreachable(f"{self.name}{path.partition('?')[0]} has over {most_pages} pages.")

    def run_git_step(self, step: Callable[[dict[str, str]], object]) -> None:
        """Call `step` with the git settings that sign in, and once more if the App's token has expired."""
        for renew in (self.renew, None):
            try:
                step(self.git_settings)
            except GitFailed as failure:
                if not _GIT_SIGN_IN_FAILED.search(failure.stderr):
                    raise
                if not renew:
                    raise self._token_rejected_error() from failure
                self.token = renew()
            else:
                return

    def _token_rejected_error(self) -> AttemptEnded:
        if self.renew:
            return AttemptEnded(Reason.GITHUB_SIGN_IN, "GitHub does not take the token that it gave the App.")
        detail = "GitHub does not take your token, which may have expired " + ask_to_set_secrets(TOKEN_SECRET) + "."
        return AttemptEnded(Reason.GITHUB_SIGN_IN, detail)


def sign_in_to_repository(
    api: GitHubClient,
    access: GitHubAccess,
    name: str,
    *,
    needs_write: bool,
    to_publish: bool = False,
    rights: Mapping[str, str] | None = None,
) -> SignedInRepository:
    """Sign in as the App if it is installed on the repository, or else with the owner's token.

    `needs_write` checks for the rights that a pull request takes. Only `to_publish` asks for a token with them.
    `rights` are further permissions for the App's token, such as `{"issues": "read"}`, where the App has them. To be
    lent one that writes, the owner must be able to push.
    """
    app = GitHubApp(api, access.app, access.app_key) if access.app and access.app_key else None
    if not app or not (installation := app.find_installation(name)):
        if not access.token:
            raise RepositoryUnreachable(f"The GitHub App is not installed on {name}, or there is no such repository.")
        return _sign_in_as_owner(api, access, name, needs_write)
    if needs_write and not can_publish(installation):
        detail = f"For a pull request, the GitHub App needs write access to Contents and Pull requests of {name}."
        raise RepositoryUnreachable(detail)
    needs_write = needs_write or "write" in (rights or {}).values()
    if not access.login:
        _sign_in_as_owner(api, access, name, needs_write)
    renew = partial(app.create_token, installation, name, to_publish=to_publish, rights=rights or {})
    account = f"installation {installation.body['id'].value}"
    repository = SignedInRepository(api, access.url, name, renew(), account, renew)
    _fetch_details(repository, needs_write)
    if access.login:
        response = repository.call("GET", f"/collaborators/{access.login}/permission")
        if response.body["permission"].text not in ("admin", "write", *(() if needs_write else ("read",))):
            raise _no_access_error(f"Your GitHub login, {access.login},", name, needs_write)
    return repository


def _sign_in_as_owner(api: GitHubClient, access: GitHubAccess, name: str, needs_write: bool) -> SignedInRepository:
    token = access.token or ""
    if not re.fullmatch(r"[!-~]+", token):
        raise AttemptEnded(Reason.GITHUB_SIGN_IN, f"{TOKEN_SECRET} holds characters that no token has.")
    repository = SignedInRepository(api, access.url, name, token, token)
    if not _fetch_details(repository, needs_write).body["permissions.push"].value and needs_write:
        raise _no_access_error("Your token", name, needs_write)
    return repository


def _fetch_details(repository: SignedInRepository, needs_write: bool) -> GitHubResponse:
    """Fetch the repository, and note its default branch and its current name in case it has been renamed."""
    response = repository.call("GET", "")
    if response.status != 200 or not re.fullmatch(r"[\w-]+/[\w.-]+", response.body["full_name"].text):
        whose = "the App" if repository.renew else "your token"
        raise RepositoryUnreachable(f"{repository.name} does not exist, or {whose} may not see it. {response.summary}")
    if needs_write and response.body["archived"].value:
        raise RepositoryUnreachable(f"{repository.name} is archived, so it takes no pull request.")
    repository.name = response.body["full_name"].text
    repository.default_branch = response.body["default_branch"].text or None
    return response


def _no_access_error(who: str, name: str, needs_write: bool) -> AttemptEnded:
    right = f"push to {name}, which a pull request takes" if needs_write else f"read {name}"
    return RepositoryUnreachable(f"{who} may not {right}.")


@dataclass(frozen=True)
class GitHubSource:
    """A repository on GitHub, as a `Source` to update a mirror from."""

    repository: SignedInRepository
    largest_file: int | None

    @property
    def url(self) -> str:
        return self.repository.url

    def update(self, mirror: Mirror, *, needs_default: bool) -> str | None:
        self._run_step(lambda remote: remote.update(mirror, needs_default=False))
        return self.repository.default_branch

    def fetch_commit(self, git: Git, commit: str) -> None:
        self._run_step(lambda remote: remote.fetch_commit(git, commit))

    def fetch_lfs_objects(self, git: Git, store: Path, objects: Sequence[LfsObject]) -> None:
        self._run_step(lambda remote: remote.fetch_lfs_objects(git, store, objects))

    def _run_step(self, step: Callable[["RemoteSource"], object]) -> None:
        from remit.repository.sources import RemoteSource  # not at the top, as a delivery needs none of the sandbox

        self.repository.run_git_step(lambda settings: step(RemoteSource(self.url, self.largest_file, settings)))
