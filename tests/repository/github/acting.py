"""What the tests of actions on GitHub share."""

import json

from remit.model.github.markdown import find_own_mark

EVERYTHING = {"comment": 1, "labels": ["bug", "question"], "review": "comment", "issue": 1, "close": 1}
COMMENT = {"action": "comment", "number": 1, "body": "It leaks."}
CLOSE = {"action": "close", "number": 1, "reason": "not_planned"}


def asking(*requests, rights=EVERYTHING, **keys):
    """The keys of a confined shell task that writes these requests. One that is text is written as it is."""
    text = "\n".join(each if isinstance(each, str) else json.dumps(each) for each in requests)
    task = {"shell": 'printf %s "$ASKED" > "$REMIT_GITHUB"', "env": {"ASKED": text}}
    return task | {"repository": "github:acme/shop", "permissions": {"github": rights}} | keys


def writes(github):
    """The calls that tried to change something in the repository."""
    return [f"{call.method} {call.rest}" for call in github.calls if call.rest and call.method != "GET"]


def text_of(record):
    return record["body"].removesuffix(f"<!-- remit:{find_own_mark(record['body'])} -->").rstrip()


def statuses(run):
    return [action["status"] for action in run["github"]]
