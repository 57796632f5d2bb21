"""Hides a task's own earlier commits from its setup, which would otherwise run the agent's code with its rights."""

from remit.model.access.permissions import Permissions
from remit.model.outcome import AttemptEnded, Reason
from remit.model.request import Request
from remit.repository.git import Git, GitFailed, StopCheck
from remit.runner.clone_start import CloneStart

GO_BACK_SCRIPT = """
cd "$1"
git reset --quiet --hard "$2"
git clean --quiet -ffdx
git submodule --quiet update --recursive --no-fetch --checkout --force
"""
"""Takes the fresh clone `$1` back to the commit `$2`."""

GO_FORWARD_SCRIPT = """
cd "$1"
git reset --quiet "$2"
git read-tree --reset -u "$2" "$3"
git update-ref HEAD "$3"
git submodule --quiet update --recursive --no-fetch --checkout || true
"""
"""Takes it on to `$3` again. What the setup has changed stays, except in the files that those commits change too."""


def find_setup_commit(request: Request, start: CloneStart, check: StopCheck) -> str | None:
    """Return the last commit before the task's own, if its setup is to run there. Raises AttemptEnded."""
    if not (request.definition.setup and _has_more_rights_in_setup(request.authority.permissions)):
        return None
    replied = request.reply.last_work if request.reply else None
    if parent := request.parent_work:  # `from_parent` was reviewed
        others = parent.work.commit or parent.work.base_commit
    elif start.no_work.adds_to or (replied and replied.into):
        others = f"refs/remotes/origin/{start.no_work.target}"
    else:
        others = start.clone.commit
    git = Git(check, f"{start.clone.folder}/.git")
    try:
        shared = git("merge-base", "HEAD", others)
    except GitFailed as failure:
        detail = f"Its earlier commits share no history with {start.no_work.target}, where its setup would run."
        raise AttemptEnded(Reason.NO_REPOSITORY, detail) from failure
    return None if shared == git("rev-parse", "HEAD") else shared


def _has_more_rights_in_setup(granted: Permissions) -> bool:
    hosts = set() if granted.any_host else {*granted.setup_network} - {*granted.network}
    secrets = {*granted.setup_secrets, *granted.setup_credentials} - {*granted.secrets, *granted.credentials}
    return bool(hosts or secrets) and not granted.unconfined
