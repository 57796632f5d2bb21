"""What a run does without when its clone holds a fork's code, which a stranger has written."""

from dataclasses import replace

from remit.model.request import Request


def restrict_to_fork(request: Request, commit: str) -> Request:
    """Return the request for a run on a fork's commit: with no secret of any kind, and no pull request."""
    permissions = replace(request.authority.permissions, secrets=(), setup_secrets=(), pull_request=False)
    authority = replace(request.authority, permissions=permissions)
    return replace(request, authority=authority, fork_commit=commit, loads_equipment=False)
