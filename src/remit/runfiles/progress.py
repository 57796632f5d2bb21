"""An attempt's sandbox and usage so far, on disk, for the receipt of a run that is cut off."""

import json
from contextlib import suppress
from pathlib import Path

from remit.model.outcome import Usage
from remit.runfiles.folders import make_run_folder


def write_progress(path: str, sandbox: str | None, usage: Usage) -> None:
    """A full disk is no reason to end the attempt, whose outcome has the same figures."""
    draft = Path(f"{path}.new")
    with suppress(OSError):
        make_run_folder(draft.parent)
        draft.write_text(json.dumps({"sandbox": sandbox, "usage": vars(usage)}))
        draft.replace(path)


def read_progress(path: str) -> tuple[str | None, Usage]:
    try:
        return progress_in(Path(path).read_bytes())
    except FileNotFoundError:
        return None, Usage()
    except OSError:
        return None, Usage(cost=None)


def progress_in(content: bytes) -> tuple[str | None, Usage]:
    try:
        data = json.loads(content)
    except ValueError:
        return None, Usage(cost=None)
    return data["sandbox"], Usage(**data["usage"])
