"""Groups the reviews of tasks that have all had the same change, so that a person reads and approves it once.

A group leaves out only what its tasks' last approvals already covered. All else in their reviews is in it, once, with
the tasks that it holds for.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Generic, TypeVar

from remit.control.approval.key_changes import KeyChange, KeyChangeFinder
from remit.control.approval.offer import Offer, fingerprint_offers
from remit.control.approval.review import Review, build_reviews, describe_terms
from remit.control.session import Session, needs
from remit.model.access.actor import Scope
from remit.model.access.scripts import ScriptChange
from remit.model.grants.grant import list_rights
from remit.schedule.due import schedule_of

T = TypeVar("T", bound=Hashable)


@dataclass(frozen=True)
class SharedItem(Generic[T]):
    """Something that is in the reviews of all of a group's tasks, or of some."""

    value: T
    only_for: tuple[str, ...]
    """The names of those tasks, or none if it holds for all."""


@dataclass(frozen=True)
class ChangeReview:
    """A task's review, with how it differs from the review of the task's last grant."""

    review: Review
    key_changes: Sequence[KeyChange] = ()
    term_changes: Sequence[str] = ()
    """The lines about its policies and rights that have gone or are new, as in a diff."""


@dataclass(frozen=True)
class ReviewGroup:
    """The tasks that are approved with one answer. A task that is alone in its group is shown in full."""

    members: Sequence[ChangeReview]

    @property
    def reviews(self) -> list[Review]:
        return [member.review for member in self.members]

    @property
    def offers(self) -> list[Offer]:
        return [member.review.offer for member in self.members]

    @cached_property
    def names(self) -> list[str]:
        return [offer.task.name for offer in self.offers]

    @property
    def fingerprint(self) -> str:
        return fingerprint_offers(self.offers)

    @property
    def authors(self) -> list[SharedItem[str]]:
        return self._share([offer.task.revision.author] for offer in self.offers)

    @property
    def key_diffs(self) -> list[SharedItem[tuple[str, ...]]]:
        """The changes to the definitions since their last approval."""
        return _join_diffs(self._share((change.diff for change in member.key_changes) for member in self.members))

    @property
    def term_diffs(self) -> list[SharedItem[tuple[str, ...]]]:
        """The changes to what the tasks may do, and how they are run."""
        return _join_diffs(self._share(((line,) for line in member.term_changes) for member in self.members))

    @property
    def script_changes(self) -> list[ScriptChange]:
        """The changes to scripts, which are the same for all of the tasks."""
        return _list_script_changes(self.members[0].review)

    @property
    def facts(self) -> list[SharedItem[tuple[str, str]]]:
        """The lines that are shown whether or not they are new, each with its label."""
        return self._share(map(_list_facts, self.reviews))

    @property
    def expiries(self) -> list[SharedItem[datetime | None]]:
        return self._share([offer.expires_at] for offer in self.offers)

    @property
    def warnings(self) -> list[SharedItem[str]]:
        return self._share(review.warnings for review in self.reviews)

    @cached_property
    def grave_warnings(self) -> set[str]:
        return {warning for review in self.reviews for warning in review.grave_warnings}

    def _share(self, values_by_task: Iterable[Iterable[T]]) -> list[SharedItem[T]]:
        """Return each distinct value with the tasks that have it. The values that all have come first."""
        holders: dict[T, dict[str, None]] = defaultdict(dict)
        for name, values in zip(self.names, values_by_task, strict=True):
            for value in values:
                holders[value][name] = None
        items = [
            SharedItem(value, () if len(names) == len(self.names) else tuple(names)) for value, names in holders.items()
        ]
        return sorted(items, key=lambda item: bool(item.only_for))


@needs(Scope.READ)
def group_reviews(session: Session, offers: Sequence[Offer]) -> list[ReviewGroup]:
    """Build the offers' reviews, and group those that make the same change. The groups keep the offers' order."""
    finder, groups = KeyChangeFinder(), defaultdict[Hashable, list[ChangeReview]](list)
    for review in build_reviews(session, offers):
        compared = _compare_with_approved(session, review, finder) if offers[1:] else None
        groups[(compared and _identify_change(compared)) or review.offer.task.id].append(
            compared or ChangeReview(review)
        )
    return list(map(ReviewGroup, groups.values()))


def _compare_with_approved(session: Session, review: Review, finder: KeyChangeFinder) -> ChangeReview | None:
    """Compare a review with that of the task's last grant, or return None if the task must be read in full.

    That is so unless a person has approved it, has not revoked that, and was shown each script that it runs.
    """
    offer, grant, approved = review.offer, review.last_grant, review.approved
    if not grant or not approved or grant.revoked_at:
        return None
    if {script.named.name for script in offer.authority.scripts} - {
        script.named.name for script in grant.authority.scripts
    }:
        return None
    old_offer = Offer(replace(offer.task, revision=approved), grant.authority, grant.expires_at, offer.model_keys)
    old = _list_terms(old_offer, *describe_terms(session, old_offer, review.channels, has_own_temp=review.has_own_temp))
    new = _list_terms(offer, review.policies, review.allowed, review.never)
    term_changes = [*(f"-{line}" for line in old if line not in new), *(f"+{line}" for line in new if line not in old)]
    return ChangeReview(review, finder.compare(approved, offer.task.revision), term_changes)


def _list_terms(
    offer: Offer, policies: Mapping[str, str], allowed: Mapping[str, Sequence[str]], never: Sequence[str]
) -> dict[str, None]:
    """Return all that a review says of when a task runs and what it may do, as lines in order."""
    schedule = schedule_of(offer.task.definition)
    rows = [
        ("schedule", f"{schedule.description} ({schedule.timezone})" if schedule else "none"),
        *policies.items(),
        *((label, line) for label, lines in allowed.items() for line in lines),
        *(("ignores", f"a refusal of {target}") for target in offer.authority.ignored),
        *(("may never", line) for line in never),
    ]
    return dict.fromkeys(f"{label}: {line}".replace("\n", "\\n") for label, line in rows)


def _identify_change(compared: ChangeReview) -> Hashable:
    """Return a value that is equal for tasks that have had the same change, and is false if nothing has changed."""
    review, offer, grant = compared.review, compared.review.offer, compared.review.last_grant
    assert grant
    edits = tuple(change.effect for change in compared.key_changes)
    gained = frozenset(list_rights(offer.authority.permissions)) - {*list_rights(grant.authority.permissions)}
    scripts = frozenset(_list_script_changes(review))
    if edits or gained or scripts:
        return edits, gained, scripts
    is_renewed = offer.expires_at != grant.expires_at
    return (compared.term_changes or is_renewed) and (frozenset(compared.term_changes), is_renewed)


def _list_script_changes(review: Review) -> list[ScriptChange]:
    return [script.change for script in review.scripts if script.change]


def _list_facts(review: Review) -> Iterator[tuple[str, str]]:
    offer = review.offer
    yield from (("model key", key.source) for key in offer.model_keys)
    if review.sandbox:
        yield "sandbox", review.sandbox
    if offer.task.paused_for:
        yield "pause", f"{offer.task.pause_in_words}, until it is resumed or enabled by name"
    yield from (("note", note) for note in (review.preview.notes if review.preview else ()))
    yield from (("not pinned", written) for written in offer.unpinned_scripts)


def _join_diffs(items: Sequence[SharedItem[tuple[str, ...]]]) -> list[SharedItem[tuple[str, ...]]]:
    """Join the pieces of diff that are for the same tasks."""
    lines = defaultdict[tuple[str, ...], list[str]](list)
    for item in items:
        lines[item.only_for] += item.value
    return [SharedItem(tuple(joined), names) for names, joined in lines.items()]
