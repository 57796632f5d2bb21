"""Makes the message for a delivery, with the links to its pages and the artifacts that go with it."""

from remit.channels.port import Attachment, Message
from remit.model.channels.attachments import find_unmatched_patterns, match_artifacts
from remit.model.delivery import Delivery
from remit.model.errors import Refused
from remit.model.limits import ATTACHMENT_BYTES, ATTACHMENT_FILES
from remit.model.messages.page_links import list_message_links
from remit.model.notices import KINDS_OF_WAITING_RUNS
from remit.model.outcome import Status
from remit.store import Store
from remit.transitions.settlements import find_settlement


def build_message(store: Store, delivery: Delivery, base_url: str | None) -> Message:
    """Build a delivery's message. `base_url` is the address of the pages, if they have one."""
    links = list_message_links(delivery.body, base_url, delivery.task_id, delivery.run_id)
    files, notes = _read_attachments(store, delivery) if delivery.attach else ([], [])
    settled = None
    if delivery.event in KINDS_OF_WAITING_RUNS and (settlement := _read_settlement(store, delivery)):
        # A retry or a resend can come after the request was settled.
        settled = f"{delivery.task} no longer waits for you", settlement
    stored = delivery.id, delivery.event, delivery.title, str(delivery.body), delivery.created_at, delivery.data
    return Message(*stored, delivery.body_format, links, files, notes, settled)


def _read_settlement(store: Store, request: Delivery) -> str | None:
    with store.read() as tx:
        return find_settlement(tx, request, tx.runs.get_by_ids([request.run_id or ""]).get(request.run_id or ""))


def _read_attachments(store: Store, delivery: Delivery) -> tuple[list[Attachment], list[str]]:
    """Return the files to send, and a note about each that was asked for and cannot be sent."""
    with store.read() as tx:
        run = tx.runs.get_by_ids([delivery.run_id or ""]).get(delivery.run_id or "")
    if not run or not run.outcome:
        return [], ["Nothing is attached, as the run's files are no longer kept."]
    artifacts, files, room = run.outcome.artifacts, [], ATTACHMENT_BYTES
    unmatched = find_unmatched_patterns(delivery.attach, artifacts) if run.status is Status.SUCCEEDED else []
    notes = [f"Not attached: the run kept no artifact that matches {pattern}." for pattern in unmatched]
    matched = match_artifacts(delivery.attach, artifacts)
    for artifact in matched[:ATTACHMENT_FILES]:
        if artifact.bytes > room:
            notes.append(f"Not attached, as it is too large: {artifact.name}.")
            continue
        try:
            with store.run_files.get_artifact(run.id, artifact).open("rb") as file:
                files.append(Attachment(artifact.name.rpartition("/")[2], file.read()))
            room -= artifact.bytes
        except (Refused, OSError):
            notes.append(f"Not attached, as it is missing or damaged: {artifact.name}.")
    if len(matched) > ATTACHMENT_FILES:
        notes.append(f"Only the first {ATTACHMENT_FILES} of {len(matched):,} files are attached.")
    return files, notes
