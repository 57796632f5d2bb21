"""The entry point: finds the command, and turns every error into a message and an exit status."""

import gc
import io
import json
import os
import sys
from importlib import import_module
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from remit.cli.command_table import COMMANDS, Listing
from remit.cli.exit_codes import BAD_INPUT, INTERRUPTED, NOT_SUCCEEDED, REFUSED, status_of
from remit.model.errors import RemitError
from remit.model.text.safe_text import visible

_USE_WSL = "Remit does not run on Windows itself: use WSL (`wsl --install`), and install Remit inside it."
_FLAGS_OFF = {"default_map": dict.fromkeys(("help", "install_completion", "show_completion"), False)}
"""Typer's own flags default to None, and it imports pydantic to check any value but True or False."""


class LazyGroup(TyperGroup):
    """Holds a bare listing for each command, and swaps in the real one when it is called for."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if listing := COMMANDS.get(args[0]):
            self.commands[args[0]] = _command(args[0], listing)
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for heading in dict.fromkeys(listing.heading for listing in COMMANDS.values()):
            with formatter.section(heading):
                formatter.write_dl(
                    [(name.ljust(10), each.summary) for name, each in COMMANDS.items() if each.heading == heading]
                )


def _command(name: str, listing: Listing) -> Any:
    target = _load(listing.target)
    if isinstance(target, typer.Typer):
        target.info.name, target.info.help = name, listing.summary
        group = typer.main.get_group(target)
        for each in (group, *group.commands.values()):
            each.context_settings = {**each.context_settings, **_FLAGS_OFF}
        return group
    single = typer.Typer(add_completion=False, rich_markup_mode=None)
    about = f"{listing.summary}\n\n{target.__doc__ or ''}".strip()
    single.command(name, help=about, context_settings=_FLAGS_OFF)(target)
    return typer.main.get_command(single)


def _load(target: str) -> Any:
    module, function = target.split(":")
    # What is imported lives as long as the process, and searching it for garbage is a fifth of a command's time.
    gc.disable()
    callback = getattr(import_module(f"remit.cli.commands.{module}"), function)
    gc.freeze()
    gc.enable()
    return callback


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"remit {version('remit')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Run agents and shell commands unattended: reviewed by you, confined by the system, with a receipt for every slot.

    \b
    To begin:  remit add hello --shell 'echo hello' --schedule 'every 5m'
    """


def build() -> typer.Typer:
    settings = {"help_option_names": ["-h", "--help"], "max_content_width": 100, **_FLAGS_OFF}
    app = typer.Typer(cls=LazyGroup, callback=_root, rich_markup_mode=None, context_settings=settings)
    for name, listing in COMMANDS.items():
        app.command(name, help=listing.summary)(lambda: None)
    return app


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    if sys.platform == "win32":
        _fail("unsupported", _USE_WSL, REFUSED)
    gc.disable()  # until the command has been loaded
    try:
        status = typer.main.get_command(build())(sys.argv[1:] or ["--help"], "remit", standalone_mode=False)
        sys.stdout.flush()
    except RemitError as error:
        _fail(error.code, error.message, status_of(error))
    except typer.TyperException as error:
        command = getattr(getattr(error, "ctx", None), "command_path", "remit")
        said = error.format_message().rstrip(".")
        _fail("usage", f"{said}{'' if said.endswith('?') else '.'} See: {command} --help", BAD_INPUT)
    except (typer.Abort, KeyboardInterrupt):
        _fail("interrupted", "Interrupted.", INTERRUPTED)
    except BrokenPipeError:
        os._exit(NOT_SUCCEEDED)
    except Exception as error:
        if os.environ.get("REMIT_DEBUG"):
            raise
        _fail("internal", f"{type(error).__name__}: {error}\nSet REMIT_DEBUG=1 for a traceback.", NOT_SUCCEEDED)
    finally:
        gc.freeze()  # or Python would search all that the command has imported for garbage, on its way out
        gc.enable()
    sys.exit(status or 0)


def _fail(code: str, message: str, status: int) -> NoReturn:
    if "--json" in sys.argv[2:]:
        print(json.dumps({"error": {"code": code, "message": message}}), flush=True)
    else:
        typer.echo(f"{typer.style('Error:', fg='red', bold=True)} {visible(message)}", err=True)
    if status == INTERRUPTED:
        # Leaving in the usual way would wait for a reader that may have stalled.
        os._exit(status)
    sys.exit(status)
