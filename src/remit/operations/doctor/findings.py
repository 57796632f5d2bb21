"""What doctor's checks are given (an `Installation`) and what they yield (`Finding`s)."""

from dataclasses import dataclass
from enum import StrEnum

from remit.config import Config
from remit.control.session import Session
from remit.home import Home
from remit.model.advice import Advice, Command, get_parts


class Verdict(StrEnum):
    """How serious a finding is. A failure makes `remit doctor` exit with status 1."""

    OK = "ok"
    WARNING = "warning"
    FAILURE = "failure"


@dataclass(frozen=True)
class Finding:
    """One line of doctor's report, with what to do about it. The fields' names are keys in `--json`."""

    status: Verdict
    message: str
    fix: str | None = None


class NotChecked(Exception):
    """Raised when a check needs the config or the store, and that could not be opened. Its argument says which."""


@dataclass
class Installation:
    """The installation that is being checked. The checks of the store and the config fill it in for the rest."""

    home: Home
    loaded_config: Config | None = None
    opened_session: Session | None = None
    has_store: bool = True
    """False if no store has been made yet, which is not a fault."""

    @property
    def config(self) -> Config:
        """The config. Raises NotChecked if it could not be loaded."""
        if self.loaded_config is None:
            raise NotChecked("config")
        return self.loaded_config

    @property
    def session(self) -> Session | None:
        """The session, or None if no store has been made yet. Raises NotChecked if the store could not be opened."""
        if self.has_store and self.opened_session is None:
            raise NotChecked("store")
        return self.opened_session


def ok(message: str) -> Finding:
    return Finding(Verdict.OK, message)


def warning(message: str, fix: str | Command) -> Finding:
    return Finding(Verdict.WARNING, message, Advice(fix))


def failure(message: str, fix: str | Command) -> Finding:
    return Finding(Verdict.FAILURE, message, Advice(fix))


def split_problem_and_fix(message: str, default_fix: str | Command = "") -> tuple[str, str]:
    """Split a message that was written for another command into its first sentence and the rest, for a finding.

    The steps of the message are kept, and none is cut in two. A message of one sentence gets `default_fix`.
    """
    parts = get_parts(message)
    for index, part in enumerate(parts):
        if isinstance(part, str) and ". " in part:
            sentence_end, _, rest = part.partition(". ")
            problem, fix = Advice(*parts[:index], sentence_end), Advice(rest, *parts[index + 1 :])
            break
    else:
        problem, fix = Advice(message), Advice()
    return problem if problem.endswith(".") else problem + ".", fix or Advice(default_fix)
