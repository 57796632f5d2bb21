"""Signs in to a task's repository on GitHub to read its events, as a run of the task would to clone it."""

from dataclasses import dataclass

from remit import vault
from remit.home import Home
from remit.model.access.destinations import explain_github_move
from remit.model.repository import GitHubAccess
from remit.model.task import Task
from remit.repository.errors import RepositoryUnreachable
from remit.repository.git import StopCheck
from remit.repository.github.api import GitHubClient
from remit.repository.github.auth import SignedInRepository, sign_in_to_repository
from remit.repository.settings import GitHubSettings
from remit.store import Store

_READ_RIGHTS = dict.fromkeys(("issues", "pull_requests", "checks", "actions"), "read")


@dataclass(frozen=True)
class RepositoryAccess:
    """A repository on GitHub, and one owner's credentials for it. Tasks with equal ones can share a sign-in."""

    name: str
    credentials: GitHubAccess

    def open_client(self, home: Home, check: StopCheck) -> GitHubClient:
        """Make a client that does not wait for a rate limit to pass. The caller closes it."""
        return GitHubClient(self.credentials.api, home.rate_limits, check, wait_budget=0)

    def sign_in(self, api: GitHubClient) -> SignedInRepository:
        return sign_in_to_repository(api, self.credentials, self.name, needs_write=False, rights=_READ_RIGHTS)


def find_access(store: Store, home: Home, settings: GitHubSettings, task: Task) -> RepositoryAccess:
    """Decrypt what the task's owner signs in with. Raises AttemptEnded, or Refused if the task has no grant."""
    repository = task.definition.repository
    assert repository and repository.on_github
    with store.read() as tx:
        authority, owner = task.require_grant(tx.now).authority, tx.owners.get_by_name(task.owner)
        secrets = tx.secrets.get_for_owner(task.owner), tx.secrets.get_for_channels()
    if moved := explain_github_move(authority.github, (settings.url, settings.api_url)):
        raise RepositoryUnreachable(moved)
    if excess := owner.explain_clone_beyond_bounds(repository):
        raise RepositoryUnreachable(f"An admin has not allowed you {excess}.")
    return RepositoryAccess(repository.on_github, vault.reveal_github_access(home, settings, task.owner, *secrets))
