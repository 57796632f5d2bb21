"""What a check is given, and what it finds."""

from dataclasses import dataclass
from enum import StrEnum

from remit.config import Config
from remit.control.session import Session
from remit.home import Home
from remit.model.advice import Advice, Command
from remit.model.errors import RemitError


class Verdict(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILURE = "failure"


@dataclass(frozen=True)
class Finding:
    status: Verdict
    message: str
    fix: str | None = None


class NotChecked(Exception):
    """A check needs a part that is at fault. Its argument is that part's name."""


@dataclass
class Installation:
    """As much of it as could be opened."""

    home: Home
    loaded: Config | None = None
    opened: Session | None = None
    has_store: bool = True

    @property
    def config(self) -> Config:
        if self.loaded is None:
            raise NotChecked("config")
        return self.loaded

    @property
    def session(self) -> Session | None:
        """None if no store has been made yet."""
        if self.has_store and self.opened is None:
            raise NotChecked("store")
        return self.opened


def ok(message: str) -> Finding:
    return Finding(Verdict.OK, message)


def warning(message: str, fix: str | Command) -> Finding:
    return Finding(Verdict.WARNING, message, Advice(fix))


def failure(message: str, fix: str | Command) -> Finding:
    return Finding(Verdict.FAILURE, message, Advice(fix))


def told(status: Verdict, words: str | RemitError, otherwise: str | Command) -> Finding:
    """From Remit's own words, whose first sentence is the fault and whose others, if any, are the fix."""
    fault, _, fix = str(words).partition(". ")
    return Finding(status, f"{fault.removesuffix('.')}.", fix or Advice(otherwise))
