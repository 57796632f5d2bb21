"""The entry point of `remit`: loads the command that is named, and turns errors into a message and an exit status."""

import gc
import io
import json
import os
import sys
from importlib import import_module
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from remit.cli.command_table import COMMANDS, CommandEntry
from remit.cli.exit_codes import BAD_INPUT, INTERRUPTED, NOT_SUCCEEDED, REFUSED, to_exit_status
from remit.model.errors import RemitError, error_document
from remit.model.text.safe_text import escape_invisible

_USE_WSL = "Remit does not run on Windows itself: use WSL (`wsl --install`), and install Remit inside it."
_FLAGS_OFF = {"default_map": dict.fromkeys(("help", "install_completion", "show_completion"), False)}
"""Typer's own flags default to None, and it imports pydantic to check any value but True or False."""


class LazyGroup(TyperGroup):
    """The top-level group, which holds a placeholder for each command and imports only the one that is called."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if entry := COMMANDS.get(args[0]):
            self.commands[args[0]] = build_command(args[0], entry)
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for heading in dict.fromkeys(entry.heading for entry in COMMANDS.values()):
            with formatter.section(heading):
                formatter.write_dl(
                    [(name.ljust(10), entry.summary) for name, entry in COMMANDS.items() if entry.heading == heading]
                )


def build_command(name: str, entry: CommandEntry) -> Any:
    """Import a command, or a group of them, and build it with the table's summary at the top of its help."""
    target = _import_target(entry.target)
    if isinstance(target, typer.Typer):
        target.info.name, target.info.help = name, entry.summary
        group = typer.main.get_group(target)
        for command in (group, *group.commands.values()):
            command.context_settings = {**command.context_settings, **_FLAGS_OFF}
        return group
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    help_text = f"{entry.summary}\n\n{target.__doc__ or ''}".strip()
    app.command(name, help=help_text, context_settings=_FLAGS_OFF)(target)
    return typer.main.get_command(app)


def _import_target(target: str) -> Any:
    """Import the function or `typer.Typer` that a `CommandEntry.target` names."""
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


def build_app() -> typer.Typer:
    """Build the Typer application, with a placeholder for each command."""
    settings = {"help_option_names": ["-h", "--help"], "max_content_width": 100, **_FLAGS_OFF}
    app = typer.Typer(cls=LazyGroup, callback=_root, rich_markup_mode=None, context_settings=settings)
    for name, entry in COMMANDS.items():
        app.command(name, help=entry.summary)(lambda: None)
    return app


def main() -> NoReturn:
    """Run the command in `sys.argv`, and exit with its status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    if sys.platform == "win32":
        _exit_with_error("unsupported", _USE_WSL, REFUSED)
    gc.set_threshold(300_000)  # more than the objects of any command's later imports, which a search takes 40 ms over
    gc.disable()  # until the command has been loaded
    try:
        status = typer.main.get_command(build_app())(sys.argv[1:] or ["--help"], "remit", standalone_mode=False)
        sys.stdout.flush()
    except RemitError as error:
        _exit_with_error(error.code, error.message, to_exit_status(error))
    except typer.TyperException as error:
        command = getattr(getattr(error, "ctx", None), "command_path", "remit")
        problem = error.format_message().rstrip(".")
        if problem.startswith("No such option") and any(map(_is_text_after_dash, sys.argv[2:])):
            problem = "Text that starts with a dash is taken for an option. Put -- before it"
        _exit_with_error("usage", f"{problem}{'' if problem.endswith('?') else '.'} See: {command} --help", BAD_INPUT)
    except (typer.Abort, KeyboardInterrupt):
        _exit_with_error("interrupted", "Interrupted.", INTERRUPTED)
    except BrokenPipeError:
        os._exit(NOT_SUCCEEDED)
    except Exception as error:
        if os.environ.get("REMIT_DEBUG"):
            raise
        _exit_with_error(
            "internal", f"{type(error).__name__}: {error}\nSet REMIT_DEBUG=1 for a traceback.", NOT_SUCCEEDED
        )
    finally:
        gc.freeze()  # or Python would search all that the command has imported for garbage, on its way out
        gc.enable()
    sys.exit(status or 0)


def _is_text_after_dash(argument: str) -> bool:
    return argument.startswith("-") and len(argument.partition("=")[0].split()) > 1


def _exit_with_error(code: str, message: str, status: int) -> NoReturn:
    """Print an error, as JSON if `--json` was given, and exit."""
    if "--json" in sys.argv[2:]:
        print(json.dumps(error_document(code, message)), flush=True)
    else:
        typer.echo(f"{typer.style('Error:', fg='red', bold=True)} {escape_invisible(message)}", err=True)
    if status == INTERRUPTED:
        # Leaving in the usual way would wait for a reader that may have stalled.
        os._exit(status)
    sys.exit(status)
