"""The part of a review that shows a task's scripts, and how they have changed since they were last approved."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from remit.control.approval.offer import Offer
from remit.control.session import Session
from remit.engines.scripts.describe import describe_change, describe_script, split_script
from remit.model.access.actor import Scope
from remit.model.access.scripts import Script, ScriptChange, ScriptKind
from remit.model.grants.grant import Grant
from remit.model.messages.wording import format_count
from remit.model.text.storable import make_storable

_UNREAD_KINDS = (ScriptKind.SPECIAL, ScriptKind.UNREADABLE, ScriptKind.WITHHELD)
_NOT_FOR_THIS_TOKEN = "It is not shown to a token that can make drafts and cannot approve them."


@dataclass(frozen=True)
class ScriptReview:
    """One script, as a review shows it."""

    script: Script
    note: str | None
    """What its text does not say, or why that is not shown."""
    lines: list[str] = field(default_factory=list)
    """Its text, masked, and with hidden characters spelt out."""
    change: ScriptChange | None = None
    """How it differs from the script that was last approved under its name."""

    @property
    def title(self) -> str:
        """The script's name, and where that leads if it is somewhere else."""
        name, path = self.script.named.name, make_storable(self.script.path)
        return name if name == path else f"{name} → {path}"

    @property
    def facts(self) -> str:
        """The script's size and the start of its digest, if it has them."""
        size, digest = self.script.size, self.script.sha256
        return f"{format_count(size or 0, 'byte')}, sha256 {digest[:12]}" if digest else ""


def review_scripts(
    session: Session, offer: Offer, last_grant: Grant | None, hide_secrets: Callable[[str], str]
) -> list[ScriptReview]:
    """Show each of the scripts that an offer pins."""
    if not (scripts := offer.authority.scripts):
        return []
    # Such a token could read any of its owner's files, by naming it in a draft.
    if session.actor.has_scope(Scope.WRITE) and not session.actor.has_scope(Scope.APPROVE):
        names = (script.named for script in scripts)
        return [ScriptReview(Script(named, named.name, ScriptKind.WITHHELD), _NOT_FOR_THIS_TOKEN) for named in names]
    with session.store.read() as tx:
        stored = tx.scripts.get_texts(offer.task.id)
    approved = {script.named.name: script for script in last_grant.authority.scripts} if last_grant else {}

    def get_stored_text(script: Script) -> str | None:
        """Mask it again, since a value in it may have become a secret."""
        return hide_secrets(stored[script.version]) if script.version in stored else None

    def review(script: Script) -> ScriptReview:
        text = get_stored_text(script) if offer.script_texts is None else offer.script_texts.get(script.version)
        old = approved.get(script.named.name, script)
        change = describe_change(old, get_stored_text(old), script, text) if old.version != script.version else None
        return ScriptReview(script, describe_script(script, text), split_script(text or ""), change)

    return list(map(review, scripts))


def describe_policies(offer: Offer) -> dict[str, str]:
    if not offer.authority.scripts:
        return {}
    if offer.task.definition.pin:
        return {"scripts": "if one changes, it stops until you have reviewed that"}
    return {"scripts": "if one changes, you are told; it stops for review only if a task may write to that script"}


def find_warnings(offer: Offer, scripts: Sequence[ScriptReview]) -> Iterator[str]:
    for script in scripts:
        if script.change and not offer.task.revision.is_trial:
            yield f"{script.change.path} has changed since it was last approved. Approving accepts it as it is now."
    if not offer.task.definition.pin:
        return
    unread = (script.named.name for script in offer.authority.scripts if script.kind in _UNREAD_KINDS)
    if unpinned := [*offer.unpinned_scripts, *unread]:
        yield f"`pin` cannot hold what Remit cannot read beforehand: {', '.join(unpinned[:5])}."
    elif not scripts:
        yield "`pin` holds nothing, since its commands name no local script."
