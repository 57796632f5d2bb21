"""Pins the scripts that a task names in its offer, and stores their texts with the grant."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from remit import vault
from remit.control.approval.offer import Offer
from remit.control.session import Session
from remit.engines.scripts.find import find_scripts
from remit.engines.scripts.read import ScriptReader
from remit.model.access.scripts import TASK_SCRIPT_TEXT_BYTES
from remit.model.advice import Command, linked_step
from remit.model.errors import Refused
from remit.model.notices import NoticeKind
from remit.model.outcome import Reason
from remit.model.secrets.masking import Mask
from remit.model.task import State, Task
from remit.schedule.due import next_slot
from remit.store import Transaction
from remit.transitions.finish_runs import save_task_change

_MAX_REMEMBERED = 10_000
_last_shown: dict[tuple[str | None, str, int], str] = {}
"""The digest of the scripts that this process last showed to each token, by token, task and revision."""


def pin_scripts(session: Session, offers: Sequence[Offer]) -> list[Offer]:
    """Return the offers with their scripts as they are now. Review shows, and approval stores, this one reading."""
    reader = ScriptReader(session.person, str(session.home.root))
    read, hide_secrets = cache(reader.read), make_script_mask(session)

    def pin(offer: Offer) -> Offer:
        named = find_scripts(offer.task.definition, offer.authority, reader)
        found, texts, room = list(map(read, named.scripts)), {}, TASK_SCRIPT_TEXT_BYTES
        for contents in found:
            if (text := contents.text) is not None and (room := room - len(contents.data or b"")) >= 0:
                texts[contents.script.version] = hide_secrets(text)
        authority = replace(offer.authority, scripts=tuple(contents.script for contents in found))
        return replace(offer, authority=authority, script_texts=texts, unpinned_scripts=tuple(named.unknown))

    return list(map(pin, offers))


def make_script_mask(session: Session) -> Callable[[str], str]:
    """Return a function that hides the owner's secrets, and whatever looks like a credential, in a script's text."""

    @cache
    def load_mask() -> Mask:
        with session.store.read() as tx:
            return vault.make_mask(session.home, tx.secrets.get_for_owner(session.actor.owner))

    @cache
    def hide_secrets(text: str) -> str:
        from remit.engines.scripts.redact import hide_credentials

        return hide_credentials(load_mask()(text))

    return hide_secrets


def expect_scripts(offer: Offer, digest: str | None) -> None:
    """Raise Refused if a digest is given, and the offer's scripts are not the ones that it stands for."""
    if digest is not None and digest.strip().lower() != offer.scripts_digest:
        raise Refused(
            f"The scripts of {offer.task.name} are not those that were reviewed, so nothing was approved. "
            + linked_step("Look at them again", Command("review", offer.task.name)),
            code="stale-scripts",
        )


def remember_shown_scripts(session: Session, offer: Offer) -> None:
    """Note which scripts a token was shown, for the sake of a client whose approval does not say."""
    if offer.authority.scripts:
        if len(_last_shown) >= _MAX_REMEMBERED:
            _last_shown.clear()
        _last_shown[session.actor.token_id, offer.task.id, offer.task.revision.number] = offer.scripts_digest


def remembers_shown_scripts() -> bool:
    """Whether this process has shown a token scripts that the token has yet to approve."""
    return bool(_last_shown)


def expect_shown_scripts(session: Session, offer: Offer, digest: str | None) -> None:
    """Raise Refused unless the scripts are those of `digest` or, with none, those that the token was last shown."""
    key = (session.actor.token_id, offer.task.id, offer.task.revision.number)
    expect_scripts(offer, _last_shown.get(key) if digest is None else digest)
    _last_shown.pop(key, None)


def save_script_texts(session: Session, tx: Transaction, accepted: Sequence[Offer]) -> None:
    """Store the texts of newly approved scripts, and clear what was noted of changes to the earlier ones."""
    texts = {offer.task.id: offer.script_texts for offer in accepted if offer.script_texts is not None}
    for task_id in tx.scripts.remove(texts):
        tx.inbox.dismiss_kind(task_id, NoticeKind.SCRIPT, tx.now, session.actor.name)
    tx.scripts.add({task_id: by_digest for task_id, by_digest in texts.items() if by_digest})


def resume_after_review(session: Session, tx: Transaction, task: Task) -> Task:
    """Let a newly approved task go on as before, if it had stopped for a changed script."""
    if task.state is not State.NEEDS_ATTENTION or task.state_reason != Reason.SCRIPT_CHANGED:
        return task
    task = save_task_change(tx, task, task.as_resumed(next_slot(task.definition, tx.now), tx.now))
    tx.inbox.dismiss_kind(task.id, NoticeKind.ATTENTION, tx.now, session.actor.name)
    session.audit_task_change(tx, task, "resumed")
    return task
