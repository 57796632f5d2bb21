"""The JSON documents of the scripts that a grant pins, a review shows and a run has found changed."""

from typing import TYPE_CHECKING, Annotated, TypedDict

from remit.model.access.scripts import Script, ScriptChange, ScriptKind
from remit.model.text.storable import make_storable

if TYPE_CHECKING:
    from remit.control.approval.script_review import ScriptReview


class ScriptDocument(TypedDict):
    name: Annotated[str, "As a command names it: a full path, or a name on the `PATH`."]
    path: Annotated[str, "Where that leads."]
    kind: ScriptKind
    sha256: str | None
    bytes: int | None


def script(script: Script) -> ScriptDocument:
    return {
        "name": script.named.name,
        "path": make_storable(script.path),
        "kind": script.kind,
        "sha256": script.sha256,
        "bytes": script.size,
    }


class ScriptChangeDocument(TypedDict):
    """How a script differs from the approved one."""

    path: str
    sha256: Annotated[str | None, "Of what it holds now."]
    note: Annotated[str | None, "What the diff does not show."]
    diff: str | None


def script_change(change: ScriptChange) -> ScriptChangeDocument:
    return {"path": change.path, "sha256": change.sha256, "note": change.note, "diff": change.diff or None}


class ReviewedScriptDocument(ScriptDocument):
    text: Annotated[str | None, "With credentials masked, and hidden characters spelt out."]
    note: Annotated[str | None, "What the text does not say, or why there is none."]
    change: ScriptChangeDocument | None


def reviewed_script(review: "ScriptReview") -> ReviewedScriptDocument:
    return {
        **script(review.script),
        "text": "".join(f"{line}\n" for line in review.lines) or None,
        "note": review.note,
        "change": script_change(review.change) if review.change else None,
    }
