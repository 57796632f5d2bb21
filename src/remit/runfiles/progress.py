"""Saves an attempt's sandbox and model usage so far in a file, for the receipt of a run that is cut off."""

import json
from contextlib import suppress
from pathlib import Path

from remit.model.outcome import Usage
from remit.runfiles.folders import make_run_folder


def write_progress(path: str, sandbox: str | None, usage: Usage) -> None:
    """Replace the progress file. An error such as a full disk is ignored, as the outcome has the same figures."""
    temp_file = Path(f"{path}.new")
    with suppress(OSError):
        make_run_folder(temp_file.parent)
        temp_file.write_text(json.dumps({"sandbox": sandbox, "usage": usage.to_json()}))
        temp_file.replace(path)


def read_progress(path: str) -> tuple[str | None, Usage]:
    """Return the saved sandbox and usage. With no file nothing was used; with an unreadable one the cost is unknown."""
    try:
        return parse_progress(Path(path).read_bytes())
    except FileNotFoundError:
        return None, Usage()
    except OSError:
        return None, Usage(cost=None)


def parse_progress(content: bytes) -> tuple[str | None, Usage]:
    """Return the sandbox and usage in a progress file's content. If it is not JSON, the cost is unknown."""
    try:
        data = json.loads(content)
    except ValueError:
        return None, Usage(cost=None)
    return data["sandbox"], Usage.from_json(data["usage"])
