"""artifact."""

import io
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from remit.app import open_session
from remit.cli.options import Json, RunId
from remit.cli.terminal import Terminal
from remit.control import inspect
from remit.model.errors import BadInput
from remit.model.safe_text import printable
from remit.runfiles.artifacts import Kept


def artifact(
    run: RunId,
    file: Annotated[str, typer.Argument(metavar="FILE", help="Its name on the receipt.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="PATH", help="Save it here.")] = None,
    as_json: Json = False,
) -> None:
    """It is checked against the hash on the receipt first. Piped or saved, it is byte for byte what the run left."""
    kept, source = inspect.artifact(open_session(), run, file)
    path = _save(source, output) if output else source if isinstance(source, Path) else None
    if as_json:
        Terminal(as_json).document(vars(kept) | {"path": path and str(path)})
    elif output:
        Terminal(as_json).say(f"Saved {path}")
    elif sys.stdout.isatty():
        with io.TextIOWrapper(source.open("rb"), encoding="utf-8", errors="replace") as text:
            while chunk := text.read(65536):
                sys.stdout.write(printable(chunk))
    else:
        with source.open("rb") as content:
            shutil.copyfileobj(content, sys.stdout.buffer)


def _save(source: Kept, output: Path) -> Path:
    try:
        if isinstance(source, Path):
            return Path(shutil.copy(source, output)).absolute()
        target = output / source.name if output.is_dir() else output
        with source.open("rb") as content, target.open("wb") as copy:
            shutil.copyfileobj(content, copy)
    except OSError as error:
        raise BadInput(f"{output} cannot be written: {error.strerror or error}.") from error
    return target.absolute()
