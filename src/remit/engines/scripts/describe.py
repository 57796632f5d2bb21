"""Puts a script, and a change to one, into text that is safe to show."""

from remit.model.access.scripts import SCRIPT_DIGEST_BYTES, Script, ScriptChange, ScriptKind, digest_scripts
from remit.model.text.diffs import BoundedDiffer
from remit.model.text.safe_text import escape_invisible
from remit.model.text.storable import make_storable

_KIND_NOTES = {
    ScriptKind.BINARY: "It is a binary file, so it cannot be shown.",
    ScriptKind.MISSING: "It does not exist.",
    ScriptKind.SPECIAL: "It is not a regular file, so what it gives cannot be shown or pinned.",
    ScriptKind.UNREADABLE: "Remit is not allowed to read it.",
    ScriptKind.WITHHELD: "It leads beyond what you may grant, so Remit has not looked at it.",
}


def split_script(text: str) -> list[str]:
    """Split a script into lines as a shell would, and spell out the characters that could hide any of it."""
    text = text.replace("\r\n", "\n") if _has_crlf(text) else text
    return escape_invisible(text).removesuffix("\n").split("\n") if text else []


def describe_script(script: Script, text: str | None) -> str | None:
    """Say what a script's text does not, or why there is none."""
    if script.size and script.size > SCRIPT_DIGEST_BYTES:
        return f"It has {script.size:,} bytes, too many to read, so it is known by its size and times."
    if script.kind is ScriptKind.MISSING and script.named.search_path:
        return "No script of that name is on the PATH."
    if script.kind is not ScriptKind.TEXT:
        return _KIND_NOTES[script.kind]
    if text is None:
        return f"It has {script.size:,} bytes, too many to show."
    return "It is empty." if not text else "Its lines end in CRLF." if _has_crlf(text) else None


def describe_change(approved: Script, old_text: str | None, found: Script, text: str | None) -> ScriptChange:
    """Compare a script with the approved one. Both texts must have been masked."""
    lines: list[str] = []
    if text is not None:
        lines = list(BoundedDiffer().hunks(split_script(old_text or ""), split_script(text), end=""))
    notes = [_describe_move(approved, found), describe_script(found, text)]
    if text is not None and old_text is None and approved.kind is not ScriptKind.MISSING:
        notes.append("There is no approved text to compare it with.")
    elif text is not None and old_text is not None and _has_crlf(old_text) and not _has_crlf(text):
        notes.append("Its lines used to end in CRLF.")
    elif text and not lines:
        notes.append("Only its line ends have changed, or a value that is hidden here as a secret.")
    note = escape_invisible(" ".join(filter(None, notes))).replace("\n", "\\n")
    path = found.path if found.sha256 else approved.path
    return ScriptChange(make_storable(path), digest_scripts([found]), found.sha256, note or None, "\n".join(lines))


def _describe_move(approved: Script, found: Script) -> str | None:
    if approved.kind is ScriptKind.MISSING:
        return "It did not exist when it was approved."
    has_moved = approved.sha256 and found.sha256 and approved.path != found.path
    return f"{found.named.name} used to lead to {approved.path}." if has_moved else None


def _has_crlf(text: str) -> bool:
    return 0 < text.count("\r\n") == text.count("\n")
