"""The base class of the store's collections, and SQL conditions that several of them use."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import islice
from typing import Any

from sqlalchemy import ColumnElement, Connection, Executable, Row

from remit.model.rules.gate import DAY

AnyRow = Row[*tuple[Any, ...]]
_MAX_IN_LIST = 500


class Queries:
    """A group of related queries, all run on one transaction's connection."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def _rows(self, statement: Executable, **parameters: Any) -> Sequence[AnyRow]:
        return self._connection.execute(statement, parameters).all()

    def _rows_for_keys(self, statement: Executable, keys: Collection[Any], **parameters: Any) -> Iterator[AnyRow]:
        """Run a statement that has an `IN :keys`, splitting `keys` into lists short enough for any database."""
        remaining = iter(keys)
        while batch := list(islice(remaining, _MAX_IN_LIST)):
            yield from self._rows(statement, keys=batch, **parameters)

    def _write(self, statement: Executable, rows: Sequence[Mapping[str, Any]]) -> None:
        """Run a statement once for each of `rows`."""
        if rows:
            self._connection.execute(statement, rows)


def has_prefix(column: ColumnElement[str], prefix: str) -> ColumnElement[bool]:
    """Match hexadecimal ids that start with `prefix`. A range uses the index, where LIKE may not."""
    return column.between(prefix, prefix + "g")


def is_within_a_day(column: ColumnElement[datetime], now: datetime) -> ColumnElement[bool]:
    """Match times less than a day before or after `now`."""
    # A clock that is set back a little lifts no cap, and one that was years ahead does not hold it for years.
    return (column > now - DAY) & (column < now + DAY)


def unindexed(column: ColumnElement[Any]) -> ColumnElement[Any]:
    """Wrap a column so that its index is not used, where SQLite would prefer that index to a better one."""
    return column.concat("")
