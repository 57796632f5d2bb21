"""Prepared statements for the queries that every run needs: compiled once, then given straight to the driver.

SQLAlchemy still writes the SQL and converts the values. What is skipped is its work for each execution, which would be
a fifth of the scheduler's.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sqlalchemy import ClauseElement, Connection, Dialect, Select
from sqlalchemy.sql.compiler import SQLCompiler

_Converter = Callable[[Any], Any]


class PreparedStatement:
    """A statement that is compiled on first use. It must have no expanding `IN`."""

    def __init__(self, statement: ClauseElement) -> None:
        self._statement = statement
        self._compiled: dict[Dialect, _CompiledStatement] = {}

    def rows(self, connection: Connection, parameters: Mapping[str, Any]) -> list[list[Any]]:
        """Run the query, and return its rows as plain lists."""
        compiled, cursor = self._compile(connection.dialect, parameters), connection.connection.cursor()
        cursor.execute(compiled.sql, compiled.bind(parameters))
        return [_convert(list(row), compiled.result_converters) for row in cursor.fetchall()]

    def write(self, connection: Connection, rows: Sequence[Mapping[str, Any]]) -> None:
        """Run the statement once for each row. Every row, in every call, must have the same keys."""
        if rows:
            compiled = self._compile(connection.dialect, rows[0])
            connection.connection.cursor().executemany(compiled.sql, [compiled.bind(row) for row in rows])

    def _compile(self, dialect: Dialect, parameters: Mapping[str, Any]) -> "_CompiledStatement":
        if dialect not in self._compiled:
            self._compiled = {dialect: _CompiledStatement(self._statement, dialect, list(parameters))}
        return self._compiled[dialect]


class _CompiledStatement:
    """A statement's SQL in one dialect, with the converters for its parameters and its results."""

    def __init__(self, statement: ClauseElement, dialect: Dialect, keys: list[str]) -> None:
        compiled = statement.compile(dialect=dialect, column_keys=keys)
        assert isinstance(compiled, SQLCompiler)
        self.sql = compiled.string
        self._by_position = compiled.positiontup is not None
        self._names = compiled.positiontup or list(compiled.bind_names.values())
        binds = [compiled.binds[name] for name in self._names]
        self._constants = {name: bind.value for name, bind in zip(self._names, binds, strict=True) if not bind.required}
        self._bind_converters = _index_converters(
            [bind.type.dialect_impl(dialect).bind_processor(dialect) for bind in binds]
        )
        columns: list[Any] = list(statement.selected_columns) if isinstance(statement, Select) else []
        self.result_converters = _index_converters(
            [column.type.dialect_impl(dialect).result_processor(dialect, None) for column in columns]
        )

    def bind(self, parameters: Mapping[str, Any]) -> Any:
        supplied = {**self._constants, **parameters} if self._constants else parameters
        values = _convert(list(map(supplied.__getitem__, self._names)), self._bind_converters)
        return values if self._by_position else dict(zip(self._names, values, strict=True))


def _index_converters(converters: Sequence[_Converter | None]) -> list[tuple[int, _Converter]]:
    """Pair each converter with its position, leaving out the positions that need none."""
    return [(position, convert) for position, convert in enumerate(converters) if convert]


def _convert(values: list[Any], converters: list[tuple[int, _Converter]]) -> list[Any]:
    """Convert the values in place. None is left alone, as it is NULL for every type in the schema."""
    for position, convert in converters:
        if values[position] is not None:
            values[position] = convert(values[position])
    return values
