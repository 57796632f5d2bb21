"""Messages that tell a person what to do next, with each step kept as data.

A terminal shows a step as a command. The pages show it as a link or a button, and a message on a channel gets a link.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from datetime import datetime, tzinfo
from typing import Any, Literal, Self

from remit.model.fast_dataclass import frozen

Verb = Literal[
    "add", "allow", "answer", "apply", "approve", "artifact", "backup", "cancel", "channel add", "channel default",
    "channel key", "channel list", "channel pair", "channel pairings", "channel test", "init", "up",
    "check", "deliveries", "dismiss", "doctor", "edit", "enable", "halt", "inbox", "learn", "list", "logs", "migrate",
    "move", "notes", "open", "receipt", "recovery-key", "reject", "reply", "resend", "resettle", "restore", "resume",
    "review", "run", "runs", "secret list", "secret set", "serve", "server login", "service install", "service restart",
    "service status", "service uninstall", "show", "tick", "token create", "token list", "try", "undo", "user enable",
    "user list", "webhook", "why", "worker",
]  # fmt: skip

_VERBS_ABOUT_FILES = ("apply", "backup", "check", "restore", "try", "up")

THIS_TASK, THIS_RUN = "{task}", "{run}"
"""Subjects for the advice in an outcome, which are filled in when its run is finished."""


@frozen
class Command:
    """A `remit` command that a message suggests."""

    verb: Verb
    subject: str = ""
    """The name or id of the task, run or secret that the command is about."""
    options: str = ""
    """What is typed after the subject, quoted for a shell."""
    piped_from: str = ""
    needs_terminal: bool = False
    """True if no page does the same as this command, even though there is a page for its verb."""

    def __str__(self) -> str:
        words = " ".join(filter(None, ("remit", self.verb, self.subject, self.options)))
        return f"{self.piped_from} | {words}" if self.piped_from else words


@frozen
class Step:
    """Commands to run in turn, with the words that stand around them at a terminal and on a page."""

    commands: tuple[Command, ...]
    before: str = ""
    after: str = ""
    page_before: str = ""
    page_after: str = ""
    link_text: str = ""
    """The text of the link, in place of the usual words for its page."""
    instant: str = ""
    """Set, in ISO 8601, if this is no step but a time, which a page writes in its viewer's zone."""

    @property
    def command_line(self) -> str:
        return " && ".join(map(str, self.commands))

    def __str__(self) -> str:
        return self.before + self.command_line + self.after


Part = str | Step
"""A piece of a message: plain text, or a step."""


class Advice(str):
    """A message as it reads at a terminal, which also knows which of its `parts` are steps.

    It is a `str`, so a message with no steps can be plain text, and JSON and logs need nothing special. `+` and `join`
    keep the steps. An f-string or any other method of `str` gives plain text, which a page shows without links.
    """

    parts: tuple[Part, ...]

    def __new__(cls, *pieces: Part | Command) -> Self:
        steps = (Step((piece,)) if isinstance(piece, Command) else piece for piece in pieces)
        parts = tuple(part for piece in steps for part in get_parts(piece))
        advice = super().__new__(cls, "".join(map(str, parts)))
        advice.parts = parts
        return advice

    def __add__(self, other: str) -> "Advice":
        return Advice(self, other)

    def __radd__(self, other: str) -> "Advice":
        return Advice(other, self)

    def join(self, texts: Iterable[str], /) -> "Advice":
        return Advice(*[piece for text in texts for piece in (self, text)][1:])


def next_step(purpose: str, *commands: Command) -> Advice:
    """Make a step that follows its purpose: "To go on: remit resume job", or "To go on, resume it on its page."."""
    return Advice(Step(commands, before=f"{purpose}: ", page_before=f"{purpose}, ", page_after="."))


def linked_step(instruction: str, command: Command, *, on_page: str = "") -> Advice:
    """Make a step whose instruction is itself the link on a page: "Read the transcript: remit logs 4f2a"."""
    return Advice(Step((command,), before=f"{instruction}: ", page_after=".", link_text=on_page or instruction))


def step_then(lead: str, command: Command) -> Advice:
    """Make a step that ends a sentence: "Wait, or: remit cancel 4f2a", or "Wait, or cancel it on its page."."""
    return Advice(Step((command,), before=f"{lead}: ", page_before=f"{lead} ", page_after="."))


def inline_step(at_terminal: str, *commands: Command, on_page: str = "") -> Advice:
    """Make a step that is worded freely. In each form `{}` stands for the commands, or for their links."""
    before, _, after = at_terminal.partition("{}")
    page_before, _, page_after = (on_page or at_terminal).partition("{}")
    return Advice(Step(commands, before, after, page_before, page_after))


def ask_to_set_secrets(*names: str) -> Advice:
    """Make an aside, in brackets, that has the reader set some secrets."""
    return inline_step("(type: {})", *(Command("secret set", name) for name in names), on_page="({})")


def terminal_only(text: str, *, on_page: str = "") -> Advice:
    """Mark text that makes sense only at a terminal, such as the name of an option."""
    return Advice(Step((), before=text, page_before=on_page))


def timestamp(instant: datetime, zone: tzinfo | None = None) -> Advice:
    """Write an instant in a zone, or else in this machine's. A page writes it in its viewer's zone instead."""
    return written_time(instant, f"{instant.astimezone(zone):%Y-%m-%d %H:%M:%S %Z}")


def written_time(instant: datetime, text: str) -> Advice:
    """Mark text that stands for an instant, so that a page can write it in its viewer's zone instead."""
    return Advice(Step((), before=text, page_before=text, instant=instant.isoformat()))


def join_lines(lines: Iterable[str]) -> Advice:
    """Join lines into one message, and keep their steps."""
    return Advice("\n").join(lines)


def get_parts(message: Part) -> tuple[Part, ...]:
    """Return a message's pieces of text and its steps, in order. Plain text is a single piece."""
    if isinstance(message, Advice):
        return message.parts
    return (message,) if message else ()


def list_steps(message: str) -> list[Step]:
    return [part for part in get_parts(message) if isinstance(part, Step)]


def list_commands(message: str) -> list[Command]:
    return [command for step in list_steps(message) for command in step.commands]


def split_lines(message: str) -> list[str]:
    """Split a message at its line ends, and keep each step with its line."""
    if not isinstance(message, Advice):
        return message.split("\n")
    lines: list[list[Part]] = [[]]
    for part in message.parts:
        first, *others = [part] if isinstance(part, Step) and "\n" not in str(part) else str(part).split("\n")
        lines[-1].append(first)
        lines += [[other] for other in others]
    return [Advice(*line) for line in lines]


def rewrite(message: str, change: Callable[[str], str]) -> str:
    """Apply a change of text to a message, and keep its steps if changing each part gives the same result.

    It may not, as when a secret that is being masked spans two parts. The result is then plain text.
    """
    whole = change(str(message))
    if not isinstance(message, Advice):
        return whole
    by_part = Advice(*(_rewrite_part(part, change) for part in message.parts))
    return by_part if by_part == whole else whole


def _rewrite_part(part: Part, change: Callable[[str], str]) -> Part:
    def rewrite_fields(value: Any) -> Any:
        texts = {name: text for name, text in vars(value).items() if isinstance(text, str) and name != "verb"}
        return replace(value, **{name: change(text) for name, text in texts.items()})

    if isinstance(part, str):
        return change(part)
    step: Step = rewrite_fields(part)
    return replace(step, commands=tuple(map(rewrite_fields, part.commands)))


def rename_task_in_steps(message: str, old_names: Collection[str], name: str) -> str:
    """Make the commands that a message suggests for a task under one of its old names use its present name."""

    def rename(command: Command) -> Command:
        is_about_a_task = " " not in command.verb and command.verb not in _VERBS_ABOUT_FILES
        return replace(command, subject=name) if is_about_a_task and command.subject in old_names else command

    parts = get_parts(message)
    return Advice(
        *(
            replace(part, commands=tuple(map(rename, part.commands))) if isinstance(part, Step) else part
            for part in parts
        )
    )


def steps_to_json(message: str | None) -> list[dict[str, Any]] | None:
    """Return the steps of a message in the form that is stored beside its text, each with its offset in the text."""
    if not isinstance(message, Advice):
        return None
    stored, offset = [], 0
    for part in message.parts:
        if isinstance(part, Step):
            commands = list(map(_to_json_without_defaults, part.commands))
            stored.append(_to_json_without_defaults(part) | {"commands": commands, "at": offset})
        offset += len(str(part))
    return stored or None


def _to_json_without_defaults(value: Step | Command) -> dict[str, Any]:
    return {name: field for name, field in vars(value).items() if field}


def with_stored_steps(text: str, stored: Iterable[dict[str, Any]] | None) -> str:
    """Rebuild a message from its stored text and steps. A message that was stored with no steps stays plain text."""
    if not stored:
        return text
    parts: list[Part] = []
    offset = 0
    for entry in stored:
        fields = {name: field for name, field in entry.items() if name != "at"}
        fields["commands"] = tuple(Command(**command) for command in entry["commands"])
        step = Step(**fields)
        parts += [text[offset : entry["at"]], step]
        offset = entry["at"] + len(str(step))
    advice = Advice(*parts, text[offset:])
    return advice if advice == text else text
