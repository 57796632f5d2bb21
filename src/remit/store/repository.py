"""What the store's collections share."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from sqlalchemy import ColumnElement, Connection, Executable, Row

AnyRow = Row[*tuple[Any, ...]]
_IN_LIST = 500


class Repository:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def _rows(self, statement: Executable, **parameters: Any) -> Sequence[AnyRow]:
        return self._connection.execute(statement, parameters).all()

    def _rows_for(self, statement: Executable, keys: Collection[Any], **parameters: Any) -> Iterator[AnyRow]:
        """Run a statement that has an `IN :keys`, in lists short enough for any database."""
        remaining = iter(keys)
        while batch := list(islice(remaining, _IN_LIST)):
            yield from self._rows(statement, keys=batch, **parameters)

    def _write(self, statement: Executable, rows: Sequence[Mapping[str, Any]]) -> None:
        if rows:
            self._connection.execute(statement, rows)


def has_prefix(column: ColumnElement[str], prefix: str) -> ColumnElement[bool]:
    """For hexadecimal ids. A range uses the index, where LIKE may not."""
    return column.between(prefix, prefix + "g")


def unindexed(column: ColumnElement[Any]) -> ColumnElement[Any]:
    """Keeps its index out of the plan, where SQLite would prefer that to a better one."""
    return column.concat("")
