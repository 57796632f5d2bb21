"""Tasks, and what is said of them."""

from typing import TYPE_CHECKING

from remit.control.documents.common import Document, instant
from remit.control.documents.grants import grant
from remit.control.documents.runs import receipt
from remit.control.queries.inspect import Overview
from remit.model.grants.grant import right_in_words
from remit.model.revision import Revision
from remit.model.task import Task
from remit.model.text.formats import rfc3339

if TYPE_CHECKING:
    from remit.control.approval.review import Review
    from remit.control.queries.chains import Branch
    from remit.control.queries.why import Why


def task(overview: Overview) -> Document:
    found = overview.task
    return {
        "id": found.id,
        "name": found.name,
        "owner": found.owner,
        "state": found.state,
        "state_reason": found.state_reason,
        "paused_for": found.paused_for,
        "revision": found.revision.number,
        "digest": found.revision.digest,
        "source": found.source,
        "definition": found.definition.to_json(),
        "grant": grant(found.grant) if found.grant else None,
        "next_run_at": instant(found.next_run_at),
        "last_run": receipt(overview.last_run) if overview.last_run else None,
    }


def revision(found: Revision) -> Document:
    return {
        "revision": found.number,
        "digest": found.digest,
        "definition": found.definition.to_json(),
        "author": found.author,
        "created_at": instant(found.created_at),
    }


def review(found: "Review", overview: Overview) -> Document:
    return task(overview) | {
        "permissions": found.offer.authority.permissions.to_json(),
        "ignored": list(found.offer.authority.ignored),
        "path": found.offer.authority.path,
        "expires_at": instant(found.offer.expires_at),
        "description": found.preview.description if found.preview else None,
        "times": [rfc3339(time) for time in found.preview.times] if found.preview else [],
        "policies": found.policies,
        "allowed": found.allowed,
        "added": list(map(right_in_words, found.added)),
        "withheld": list(map(right_in_words, found.withheld)),
        "never": list(found.never),
        "warnings": found.warnings,
        "grave_warnings": found.grave_warnings,
        "sandbox": found.sandbox,
        "last_approved": found.last_approved,
        "diff": "\n".join(found.diff) or None,
    }


def why(found: "Why") -> Document:
    return {
        "task": found.task.name,
        "state": found.task.state,
        "last": found.last,
        "now": found.now,
        "next": found.next,
    }


def task_tree(branch: "Branch[Task]") -> Document:
    found, after = branch.node, branch.node.definition.after
    children = [task_tree(each) for each in branch.children]
    return {"name": found.name, "state": found.state, "after": after and after.to_json(), "children": children}
