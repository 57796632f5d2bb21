"""`remit user`, whose commands add, list, disable and enable people, and set what each may grant."""

from typing import Annotated

import typer

from remit.app import open_session
from remit.cli.options import Json, Many, Yes
from remit.cli.terminal import Terminal
from remit.control import documents
from remit.control.accounts import people
from remit.model.advice import Command
from remit.model.grants.grant import Rights
from remit.model.messages.wording import format_count
from remit.model.people import Person

group = typer.Typer(add_completion=False, rich_markup_mode=None)

PersonName = Annotated[str, typer.Argument(metavar="NAME", help="The person's name.")]
Read = Annotated[Many, typer.Option(metavar="PATH", help="They may grant reading within this folder.")]
Write = Annotated[Many, typer.Option(metavar="PATH", help="They may grant reading and writing within this folder.")]
Host = Annotated[Many, typer.Option(metavar="HOST", help="They may grant this host, or `any`.")]
Socket = Annotated[Many, typer.Option(metavar="PATH", help="They may grant this Unix socket, or those in this folder.")]
Listen = Annotated[Many, typer.Option(metavar="PORT", help="They may grant listening on this port; 0 for a free one.")]
Processes = Annotated[bool, typer.Option("--allow-processes", help="They may grant seeing other processes.")]


@group.command()
def add(
    name: PersonName,
    admin: Annotated[bool, typer.Option("--admin", help="They may grant anything, and manage people.")] = False,
    allow_read: Read = None,
    allow_write: Write = None,
    allow_host: Host = None,
    allow_socket: Socket = None,
    allow_listen: Listen = None,
    allow_processes: Processes = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Add a person, who will have tasks and secrets of their own."""
    out = Terminal(as_json)
    allow = _build_rights(allow_read, allow_write, allow_host, allow_socket, allow_listen, allow_processes)
    person = people.add(open_session(), name, admin=admin, allow=allow)
    _report_person(out, person, "Added")
    _warn_of_sockets(out, person)
    if not as_json:
        out.print_suggestion(
            "A token for them", Command("token create", "NAME", options=f"--user {person.name} --scope schedule.read")
        )


@group.command("set")
def set_bounds(
    name: PersonName,
    admin: Annotated[bool | None, typer.Option("--admin/--no-admin", help="Make them an admin, or not.")] = None,
    allow_read: Read = None,
    allow_write: Write = None,
    allow_host: Host = None,
    allow_socket: Socket = None,
    allow_listen: Listen = None,
    allow_processes: Processes = False,
    deny_read: Annotated[Many, typer.Option(metavar="PATH", help="Take away this read folder.")] = None,
    deny_write: Annotated[Many, typer.Option(metavar="PATH", help="Take away this write folder.")] = None,
    deny_host: Annotated[Many, typer.Option(metavar="HOST", help="Take away this host; `any` for all.")] = None,
    deny_socket: Annotated[Many, typer.Option(metavar="PATH", help="Take away this socket.")] = None,
    deny_listen: Annotated[Many, typer.Option(metavar="PORT", help="Take away this port.")] = None,
    deny_processes: Annotated[bool, typer.Option("--deny-processes", help="Take away seeing processes.")] = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Change what a person may grant. Their grants that lie beyond it are revoked."""
    allow = _build_rights(allow_read, allow_write, allow_host, allow_socket, allow_listen, allow_processes)
    deny = _build_rights(deny_read, deny_write, deny_host, deny_socket, deny_listen, deny_processes)
    out, (person, revoked) = Terminal(as_json), people.change(open_session(), name, admin=admin, allow=allow, deny=deny)
    _report_person(out, person, "Set")
    _warn_of_sockets(out, person)
    if revoked:
        out.print_warning(
            f"That has stopped {format_count(revoked, 'task')} of theirs, which may not have so much now."
        )


@group.command("list")
def list_people(as_json: Json = False) -> None:
    """List people, and what each may grant."""
    out, everyone = Terminal(as_json), people.list_people(open_session())
    if as_json:
        out.print_json([documents.person(person) for person in everyone])
    else:
        out.print_table(
            ("name", "role", "may grant"),
            [((person.name, "bold"), person.role, person.describe_bounds()) for person in everyone],
        )


@group.command()
def disable(name: PersonName, yes: Yes = False, as_json: Json = False) -> None:
    """End a person's runs, stop their tasks and revoke their tokens."""
    out = Terminal(as_json)
    if not yes:
        out.require_yes(f"Disable {name}, end their runs and revoke their tokens?", "Nobody was disabled.")
    _report_person(out, people.disable(open_session(), name), "Disabled")


@group.command()
def enable(name: PersonName, yes: Yes = False, as_json: Json = False) -> None:
    """Let a person back in. They need new tokens, and resume their tasks themselves."""
    _report_person(Terminal(as_json), people.enable(open_session(), name), "Enabled")


def _build_rights(read: Many, write: Many, hosts: Many, sockets: Many, ports: Many, processes: bool) -> Rights:
    return Rights(
        read=tuple(read or ()),
        write=tuple(write or ()),
        network=tuple(hosts or ()),
        sockets=tuple(sockets or ()),
        listen=tuple(ports or ()),
        processes=processes,
    )


def _warn_of_sockets(out: Terminal, person: Person) -> None:
    warnings = people.get_socket_warnings(person)
    for warning in (*warnings.grave, *warnings.plain):
        out.print_paragraph("Warning: " + warning, "bold red" if warning in warnings.grave else "yellow")


def _report_person(out: Terminal, person: Person, verb: str) -> None:
    if out.as_json:
        out.print_json(documents.person(person))
    else:
        out.print_paragraph(
            f"{verb} {person.name}." + ("" if person.disabled_at else f" They may grant: {person.describe_bounds()}.")
        )
