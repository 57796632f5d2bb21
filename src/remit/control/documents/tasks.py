"""The JSON documents of tasks, and of their revisions, reviews, explanations, chains and webhooks."""

from typing import TYPE_CHECKING, Annotated, TypedDict

from remit.control.documents.common import AfterJson, DefinitionJson, PermissionsJson, instant
from remit.control.documents.grants import GrantDocument, grant
from remit.control.documents.runs import RunDocument, receipt
from remit.control.documents.scripts import ReviewedScriptDocument, reviewed_script
from remit.control.queries.inspect import TaskOverview
from remit.model.grants.grant import describe_right
from remit.model.revision import Revision
from remit.model.rules.trouble import Trouble
from remit.model.task import State, Task
from remit.model.text.formats import Instant, format_rfc3339

if TYPE_CHECKING:
    from remit.control.approval.review import Review
    from remit.control.queries.chains import ChainTree
    from remit.control.queries.why import TaskExplanation
    from remit.control.webhooks.webhook_secrets import WebhookInfo


class TaskDocument(TypedDict):
    id: str
    name: str
    owner: str
    state: State
    state_reason: str | None
    paused_for: Annotated[
        str | None, "`requested` or `failures` while it is paused, or is a draft that approving leaves paused."
    ]
    trouble: Annotated[Trouble | None, "Why it needs its owner. This lasts until the cause is mended."]
    revision: int
    digest: str
    source: Annotated[str | None, "The manifest that it was last applied from."]
    definition: DefinitionJson
    grant: GrantDocument | None
    next_run_at: Instant | None
    last_run: RunDocument | None


def task(overview: TaskOverview) -> TaskDocument:
    task = overview.task
    return {
        "id": task.id,
        "name": task.name,
        "owner": task.owner,
        "state": task.state,
        "state_reason": task.state_reason,
        "paused_for": task.paused_for,
        "trouble": overview.trouble,
        "revision": task.revision.number,
        "digest": task.revision.digest,
        "source": task.source,
        "definition": DefinitionJson(task.definition.to_json()),
        "grant": grant(task.grant) if task.grant else None,
        "next_run_at": instant(task.next_run_at),
        "last_run": receipt(overview.last_run) if overview.last_run else None,
    }


class RevisionDocument(TypedDict):
    revision: int
    digest: str
    definition: DefinitionJson
    author: str
    created_at: Instant


def revision(revision: Revision) -> RevisionDocument:
    return {
        "revision": revision.number,
        "digest": revision.digest,
        "definition": DefinitionJson(revision.definition.to_json()),
        "author": revision.author,
        "created_at": format_rfc3339(revision.created_at),
    }


class ReviewDocument(TaskDocument):
    """A task, with all that approving it would grant."""

    permissions: PermissionsJson
    ignored: list[str]
    path: str
    expires_at: Instant | None
    description: Annotated[str | None, "The schedule, in words."]
    times: list[Instant]
    policies: dict[str, str]
    allowed: dict[str, list[str]]
    added: Annotated[list[str], "The rights that it grants beyond the request, such as `host example.com`."]
    withheld: Annotated[list[str], "Those of the request that it does not grant."]
    never: list[str]
    warnings: list[str]
    grave_warnings: Annotated[
        list[str], "Those of the `warnings` to show in red, since the task would have all of its owner's rights."
    ]
    sandbox: str | None
    last_approved: int | None
    diff: Annotated[str | None, "From the last approved revision."]
    scripts: Annotated[list[ReviewedScriptDocument], "The local scripts that its commands name."]
    scripts_digest: Annotated[str, "To pass as `expected_scripts` when approving."]
    unpinned_scripts: Annotated[list[str], "What its commands run that only a run can tell, as it is written."]


def review(review: "Review", overview: TaskOverview) -> ReviewDocument:
    authority, preview = review.offer.authority, review.preview
    return {
        **task(overview),
        "permissions": PermissionsJson(authority.permissions.to_json()),
        "ignored": list(authority.ignored),
        "path": authority.path,
        "expires_at": instant(review.offer.expires_at),
        "description": preview.description if preview else None,
        "times": [format_rfc3339(time) for time in preview.times] if preview else [],
        "policies": review.policies,
        "allowed": review.allowed,
        "added": list(map(describe_right, review.added)),
        "withheld": list(map(describe_right, review.withheld)),
        "never": list(review.never),
        "warnings": review.warnings,
        "grave_warnings": review.grave_warnings,
        "sandbox": review.sandbox,
        "last_approved": review.last_approved,
        "diff": "\n".join(review.diff) or None,
        "scripts": list(map(reviewed_script, review.scripts)),
        "scripts_digest": review.offer.scripts_digest,
        "unpinned_scripts": list(review.offer.unpinned_scripts),
    }


class WhyDocument(TypedDict):
    task: str
    state: State
    last: list[str]
    now: list[str]
    next: list[str]


def why(explanation: "TaskExplanation") -> WhyDocument:
    """Describe why a task last ran or did not, where it stands now, and what happens next."""
    return {
        "task": explanation.task.name,
        "state": explanation.task.state,
        "last": explanation.last,
        "now": explanation.now,
        "next": explanation.next,
    }


class TaskTreeDocument(TypedDict):
    name: str
    state: State
    after: AfterJson | None
    children: list["TaskTreeDocument"]


def task_tree(branch: "ChainTree[Task]") -> TaskTreeDocument:
    """Describe a task and, nested below it, the tasks that run after it."""
    task, after = branch.node, branch.node.definition.after
    return {
        "name": task.name,
        "state": task.state,
        "after": AfterJson(after.to_json()) if after else None,
        "children": [task_tree(child) for child in branch.children],
    }


class WebhookDocument(TypedDict):
    task: str
    task_id: str
    url: str | None
    github_url: str | None
    secret: Annotated[str | None, "Only when it has just been made."]
    set_by: str | None
    set_at: Instant | None


def webhook(hook: "WebhookInfo") -> WebhookDocument:
    """Describe the addresses at which a task takes events, and the secret that signs them."""
    return {
        "task": hook.task.name,
        "task_id": hook.task.id,
        "url": hook.url,
        "github_url": hook.github_url,
        "secret": hook.secret,
        "set_by": hook.stored.set_by if hook.stored else None,
        "set_at": format_rfc3339(hook.stored.set_at) if hook.stored else None,
    }
