"""`remit artifact`, which prints or saves a file that a run kept."""

import errno
import io
import os
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from remit.app import open_session
from remit.cli.options import Json, RunId
from remit.cli.terminal import Terminal
from remit.control.queries import inspect
from remit.model.errors import BadInput
from remit.model.text.safe_text import make_printable
from remit.runfiles.artifacts import ReadableFile
from remit.runfiles.folders import open_folder_nofollow
from remit.runfiles.undo.overwrite import overwrite


def artifact(
    run: RunId,
    file: Annotated[str, typer.Argument(metavar="FILE", help="Its name on the receipt.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="PATH", help="Save it here.")] = None,
    as_json: Json = False,
) -> None:
    """It is checked against the hash on the receipt first. Piped or saved, it is byte for byte what the run left."""
    entry, source = inspect.get_artifact(open_session(), run, file)
    path = _save_artifact(source, entry.bytes, output) if output else source if isinstance(source, Path) else None
    if as_json:
        Terminal(as_json).print_json(vars(entry) | {"path": path and str(path)})
    elif output:
        Terminal(as_json).print_line(f"Saved {path}")
    elif sys.stdout.isatty():
        with io.TextIOWrapper(source.open("rb"), encoding="utf-8", errors="replace") as text:
            while chunk := text.read(65536):
                sys.stdout.write(make_printable(chunk))
    else:
        with source.open("rb") as content:
            shutil.copyfileobj(content, sys.stdout.buffer)


def _save_artifact(source: ReadableFile, size: int, output: Path) -> Path:
    """Copy an artifact to `output`, which may be a file, a folder, a pipe or a device. Returns the path written."""
    target = output / source.name if output.is_dir() else output
    try:
        with source.open("rb") as content:
            if target.exists() and not target.is_file():  # a pipe or a device
                with target.open("wb") as stream:
                    shutil.copyfileobj(content, stream)
                return target.absolute()
            if target.exists() and not os.access(target, os.W_OK):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
            mode = source.stat().st_mode & 0o777 if isinstance(source, Path) else 0o666
            os.umask(umask := os.umask(0o077))
            with open_folder_nofollow(str((real_path := Path(os.path.realpath(target))).parent)) as folder:
                overwrite(folder, real_path.name, content, size, mode & ~umask)
    except OSError as error:
        raise BadInput(f"{output} cannot be written: {error.strerror or error}.") from error
    return target.absolute()
