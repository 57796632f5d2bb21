"""Column types, and helpers for constraints and indexes, from which the schema is built."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from functools import lru_cache
from typing import Any

from sqlalchemy import JSON, BigInteger, CheckConstraint, Column, Dialect, Index, Integer, Text, TypeDecorator, text
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


@lru_cache(maxsize=64)  # the rows of one transaction share a few
def _to_microseconds(value: datetime | None) -> int | None:
    return None if value is None else (value - _EPOCH) // _MICROSECOND


@lru_cache(maxsize=64)
def _from_microseconds(value: int | None) -> datetime | None:
    return None if value is None else _EPOCH + value * _MICROSECOND


class Instant(TypeDecorator[datetime]):
    """A time, stored as microseconds since the epoch so that order and precision are the same on every database."""

    impl = BigInteger
    cache_ok = True

    def bind_processor(self, dialect: Dialect) -> Callable[[datetime | None], int | None]:
        return _to_microseconds

    def result_processor(self, dialect: Dialect, coltype: object) -> Callable[[int | None], datetime | None]:
        return _from_microseconds


class EnumText(TypeDecorator[StrEnum]):
    """Plain text that is read back as a member of an enumeration."""

    impl = Text
    cache_ok = True

    def __init__(self, enum: type[StrEnum]) -> None:
        super().__init__()
        self.enum = enum

    def result_processor(self, dialect: Dialect, coltype: object) -> Callable[[str | None], StrEnum | None]:
        members: dict[str | None, StrEnum | None] = {member.value: member for member in self.enum}
        members[None] = None
        return members.__getitem__


class AsJson(FunctionElement[Any]):
    """A text column read as JSON. PostgreSQL needs a cast for that, which SQLite would take for a cast to a number."""

    type = JSON()
    inherit_cache = True


@compiles(AsJson)
def _compile_as_json(element: AsJson, compiler: SQLCompiler, **options: Any) -> str:
    inner = compiler.process(element.clauses, **options)
    return f"({inner}::json)" if compiler.dialect.name == "postgresql" else inner


class Likely(FunctionElement[Any]):
    """A condition that SQLite is told is true of most rows, so that it does not pick an index for that alone."""

    inherit_cache = True


@compiles(Likely)
def _compile_likely(element: Likely, compiler: SQLCompiler, **options: Any) -> str:
    inner = compiler.process(element.clauses, **options)
    return f"likely({inner})" if compiler.dialect.name == "sqlite" else f"({inner})"


def seq_column() -> Column[int]:
    """Return the `seq` primary key: the order of arrival, which holds even when the clock is set back."""
    return Column("seq", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)


def one_of(column: str, values: Iterable[str], name: str) -> CheckConstraint:
    """Return a constraint that the column has one of these values."""
    # Not IN, for which SQLite builds a temporary table every time that it writes a row.
    return CheckConstraint(" OR ".join(f"{column} = '{value}'" for value in values), name=name)


def sparse_index(name: str, *columns: str, unique: bool = False) -> Index:
    """Return an index of only the rows that have a value in the last column."""
    return partial_index(name, *columns, where=f"{columns[-1]} IS NOT NULL", unique=unique)


def partial_index(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    # The migrations give PostgreSQL the same condition. Naming it here would load its dialect in every command.
    return Index(name, *columns, unique=unique, sqlite_where=text(where))
