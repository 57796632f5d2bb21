"""The JSON document that shows what a trial would run."""

from typing import TYPE_CHECKING, Annotated, TypedDict

from remit.control.documents.common import DefinitionJson, PermissionsJson
from remit.control.documents.scripts import ReviewedScriptDocument, reviewed_script

if TYPE_CHECKING:
    from remit.control.runs.trials import TrialOffer, TrialReview


class TrialReviewDocument(TypedDict):
    """A definition, with the grant for one run of it."""

    name: str
    is_new: Annotated[bool, "Whether no task has this name."]
    definition: DefinitionJson
    base: Annotated[int | None, "The revision that was last approved or, if there is none, last tried."]
    diff: Annotated[str | None, "From `base`."]
    permissions: PermissionsJson
    policies: dict[str, str]
    allowed: dict[str, list[str]]
    warnings: list[str]
    grave_warnings: Annotated[list[str], "Those of the `warnings` to show in red."]
    sandbox: str | None
    scripts: list[ReviewedScriptDocument]
    basis: Annotated[str, "To pass when starting the trial."]


def trial_review(trial: "TrialOffer", shown: "TrialReview") -> TrialReviewDocument:
    review = shown.review
    return {
        "name": trial.task.name,
        "is_new": trial.is_new,
        "definition": DefinitionJson(trial.task.definition.to_json()),
        "base": shown.base.number if shown.base else None,
        "diff": "\n".join(shown.diff) or None,
        "permissions": PermissionsJson(trial.offer.authority.permissions.to_json()),
        "policies": review.policies,
        "allowed": review.allowed,
        "warnings": review.warnings,
        "grave_warnings": review.grave_warnings,
        "sandbox": review.sandbox,
        "scripts": list(map(reviewed_script, review.scripts)),
        "basis": trial.fingerprint,
    }
