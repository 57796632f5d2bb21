"""An attempt's usage so far, on disk, so that a run which is cut off still shows what it spent."""

import json
from pathlib import Path

from remit.model.outcome import Usage


def write_usage(path: str, usage: Usage) -> None:
    draft = Path(f"{path}.new")
    draft.parent.mkdir(parents=True, exist_ok=True)
    draft.write_text(json.dumps(vars(usage)))
    draft.replace(path)


def read_usage(path: str) -> Usage:
    try:
        return Usage(**json.loads(Path(path).read_text()))
    except FileNotFoundError:
        return Usage()
    except (OSError, ValueError):
        return Usage(cost=None)
