"""A task's sender, and small payloads in GitHub's shapes."""

import hmac
import json
from itertools import count

from remit.control.webhooks import webhook_secrets

REPOSITORY = {"id": 1, "full_name": "acme/shop"}
FORK = {"id": 2, "full_name": "stranger/shop"}
PERSON = {"login": "Octocat", "type": "User"}
BOT = {"login": "dependabot[bot]", "type": "Bot"}


class Sender:
    """Posts events to one task's webhook, as a plain client or as GitHub."""

    def __init__(self, http, name="job", session=None):
        hook = webhook_secrets.rotate(session or http.world.session, name)
        self.client, self.secret, self.path = http.anonymous(), hook.secret, f"/api/v1/hooks/{hook.task.id}"
        self._deliveries = count(1)

    def post(self, body=b"{}", key=None):
        headers = {"Authorization": f"Bearer {self.secret}"} | ({} if key is None else {"Idempotency-Key": key})
        return self.client.post(self.path, content=body, headers=headers)

    def github(self, kind, payload, delivery=None):
        body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        headers = {
            "X-GitHub-Event": kind,
            "X-GitHub-Delivery": delivery or f"delivery-{next(self._deliveries)}",
            "X-Hub-Signature-256": "sha256=" + hmac.digest(self.secret.encode(), body, "sha256").hex(),
        }
        return self.client.post(f"{self.path}/github", content=body, headers=headers)


def listening(http, **keys):
    """The sender of a new, enabled task that prints its event."""
    work = {} if "prompt" in keys else {"shell": 'cat "$REMIT_INPUT"'}
    http.world.approved(enable=True, **work | ({} if "github" in keys else {"webhook": True}) | keys)
    return Sender(http)


def bodies(world):
    """The runs that have a body on the disk."""
    return {path.parent.name for path in world.home.root.glob("runs/*/*/event")}


def named(*names):
    return [{"name": name} for name in names]


def _event(kind, sender, **parts):
    return kind, {"repository": REPOSITORY, "sender": sender, **parts}


def issue(action="opened", sender=PERSON, label=None, **changes):
    subject = {"number": 12, "title": "The lid leaks", "html_url": "https://github.example/12", "labels": []}
    return _event("issues", sender, action=action, issue=subject | changes, label={"name": label})


def comment(body, action="created", sender=PERSON, **changes):
    subject = issue(**changes)[1]["issue"]
    return _event("issue_comment", sender, action=action, issue=subject, comment={"id": 31, "body": body})


def pull(action="opened", sender=PERSON, label=None, repo=REPOSITORY, base="main", **changes):
    subject = {"number": 7, "draft": False, "labels": [], "base": {"ref": base}, "head": {"ref": "fix", "repo": repo}}
    return _event("pull_request", sender, action=action, pull_request=subject | changes, label={"name": label})


def push(ref="refs/heads/main", sender=PERSON, deleted=False):
    return _event("push", sender, ref=ref, deleted=deleted, commits=[{"id": "abc", "message": "Mend the lid"}])


def check(kind, app="github-actions", sender=PERSON, branch="main", repo=REPOSITORY, author="Octo Cat", **changes):
    """One failure, as a `check_run`, `check_suite` or `workflow_run`."""
    shared = {"conclusion": "failure", "pull_requests": []} | changes
    suite = {"id": 55, "head_branch": branch, "app": {"slug": app}}
    own = {
        "check_run": {"id": 900, "app": {"slug": app}, "check_suite": suite},
        "check_suite": suite | {"head_commit": {"author": {"name": author}}},
        "workflow_run": {"id": 901, "workflow_id": 3, "check_suite_id": 55, "head_branch": branch}
        | {"head_repository": repo, "actor": sender, "event": "push"},
    }
    return _event(kind, sender, action="completed", **{kind: own[kind] | shared})


def pulls_into(repository):
    return [{"number": 7, "head": {"repo": {"id": REPOSITORY["id"]}}, "base": {"repo": {"id": repository["id"]}}}]
