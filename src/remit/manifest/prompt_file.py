"""Turns the key `prompt_file` into the `prompt` that the file holds, and catches a `prompt` that only names a file.

Only the text is stored, so a run, an export and an edit never need the file.
"""

import codecs
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from remit.manifest.errors import KeyFault, at_key
from remit.manifest.keys import TaskKeys
from remit.manifest.paths import PathResolver
from remit.manifest.pinned_files import FileTooLarge, PinnedFileReader
from remit.model.definition import AgentWork, Definition
from remit.model.errors import BadInput
from remit.model.limits import PROMPT_CHARS

_WORK_KEYS = ("shell", "prompt", "prompt_file")
_MAX_BYTES = 4 * (PROMPT_CHARS + 1)
"""The most that a prompt within its limit can take in any encoding, with a byte order mark."""
_LONGEST_PATH = 4096
_TOO_LONG = f"is over the limit of {PROMPT_CHARS:,} characters for a prompt."


@contextmanager
def substitute_prompt_file(
    own: TaskKeys, defaults: TaskKeys, files: PinnedFileReader, earlier: Definition | None
) -> Iterator[TaskKeys]:
    """Give the task's `own` keys, with the text of its `prompt_file`, if it has one, as their `prompt`.

    A fault that the block finds with that prompt is put down to the file.
    """
    work = {key: value for key in _WORK_KEYS if (value := getattr(own, key))} or {
        key: value for key in _WORK_KEYS if key not in own.model_fields_set and (value := getattr(defaults, key))
    }
    if not (written := work.pop("prompt_file", None)):
        yield own
        return
    for other in work:
        raise KeyFault(("prompt_file",), f"a task has `{other}` or `prompt_file`, not both.")
    with at_key("prompt_file"):
        text = _read_prompt(written, files)
    # An editor that adds or drops the last line end must not stop the task.
    if (earlier_prompt := _get_prompt(earlier)).rstrip() == text.rstrip():
        text = earlier_prompt
    try:
        yield own.model_copy(update={"prompt": text})
    except KeyFault as fault:
        if fault.location == ("prompt",):
            fault.location = ("prompt_file",)
        raise


def refuse_file_name_as_prompt(
    definition: Definition, folder: Path, paths: PathResolver, earlier: Definition | None, *, reads_files: bool
) -> None:
    """Raise KeyFault if the whole prompt is the name of a file in `folder`, which is the manifest's, or the workspace.

    Without `reads_files` there is no manifest. A prompt that the task already has is then let be, so that its other
    keys can still be changed.
    """
    prompt = _get_prompt(definition)
    name = prompt.strip()
    if not name or "\n" in name or len(name) > _LONGEST_PATH or (not reads_files and prompt == _get_prompt(earlier)):
        return
    for base in [folder] * reads_files + [Path(definition.workspace)] * (not definition.repository):
        if path := _find_text_file(name, base, paths):
            fix = (
                f"To use its text, write `prompt_file: {name if base == folder else path}`."
                if reads_files
                else "Give its text here, or name it as `prompt_file` in a manifest."
            )
            raise KeyFault(("prompt",), f"{name} is a file, and the agent would be given only its name. {fix}")


def _get_prompt(definition: Definition | None) -> str:
    return definition.work.prompt if definition and isinstance(definition.work, AgentWork) else ""


def _find_text_file(name: str, base: Path, paths: PathResolver) -> str | None:
    """Return the real path of the file of this name, if the person may know of it and it is not a program.

    A prompt such as `deploy` or `/init` shares its name with a program only by chance.
    """
    path = os.path.join(base, os.path.expanduser(name))
    if os.path.isfile(path) and (os.path.splitext(name)[1] or not os.access(path, os.X_OK)):
        with suppress(BadInput):
            return paths.resolve_source(name, base)
    return None


def _read_prompt(written: str, files: PinnedFileReader) -> str:
    """Return a file's text, with no byte order mark and with plain line ends."""
    path = files.locate(written)
    try:
        text = re.sub(r"\r\n?", "\n", _decode(files.read(written, _MAX_BYTES), path))
    except FileTooLarge as error:
        raise BadInput(f"{path} {_TOO_LONG}") from error
    if len(text) > PROMPT_CHARS:
        raise BadInput(f"{path} {_TOO_LONG}")
    if not text.strip():
        raise BadInput(f"{path} is empty.")
    return text


def _decode(content: bytes, path: str) -> str:
    """Decode UTF-8, or the UTF-16 that some Windows programs save."""
    encoding = "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    if "\0" in content.decode(encoding, errors="replace") or content.startswith((b"%PDF-", b"{\\rtf")):
        raise BadInput(f"{path} is not plain text. Save it as text or Markdown, in UTF-8.")
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path} has a character on its line {line} that is not UTF-8. Save it as UTF-8.") from error
