"""Statements that every run pays for, compiled once and then given straight to the driver.

SQLAlchemy still writes the SQL and converts the values. What is skipped is its work for each execution, which would be
a fifth of the scheduler's.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sqlalchemy import ClauseElement, Connection, Dialect, Select
from sqlalchemy.sql.compiler import SQLCompiler

_Convert = Callable[[Any], Any]


class Prepared:
    """For a statement with no expanding `IN`."""

    def __init__(self, statement: ClauseElement) -> None:
        self._statement = statement
        self._plans: dict[Dialect, _Plan] = {}

    def rows(self, connection: Connection, parameters: Mapping[str, Any]) -> list[list[Any]]:
        plan, cursor = self._plan(connection.dialect, parameters), connection.connection.cursor()
        cursor.execute(plan.sql, plan.arguments(parameters))
        return [_converted(list(row), plan.results) for row in cursor.fetchall()]

    def write(self, connection: Connection, rows: Sequence[Mapping[str, Any]]) -> None:
        """Every row, in every call, has the same keys."""
        if rows:
            plan = self._plan(connection.dialect, rows[0])
            connection.connection.cursor().executemany(plan.sql, [plan.arguments(row) for row in rows])

    def _plan(self, dialect: Dialect, parameters: Mapping[str, Any]) -> "_Plan":
        if dialect not in self._plans:
            self._plans = {dialect: _Plan(self._statement, dialect, list(parameters))}
        return self._plans[dialect]


class _Plan:
    def __init__(self, statement: ClauseElement, dialect: Dialect, keys: list[str]) -> None:
        compiled = statement.compile(dialect=dialect, column_keys=keys)
        assert isinstance(compiled, SQLCompiler)
        self.sql = compiled.string
        self._by_position = compiled.positiontup is not None
        self._names = compiled.positiontup or list(compiled.bind_names.values())
        binds = [compiled.binds[name] for name in self._names]
        self._constants = {name: bind.value for name, bind in zip(self._names, binds, strict=True) if not bind.required}
        self._binds = _converters([bind.type.dialect_impl(dialect).bind_processor(dialect) for bind in binds])
        columns: list[Any] = list(statement.selected_columns) if isinstance(statement, Select) else []
        self.results = _converters(
            [each.type.dialect_impl(dialect).result_processor(dialect, None) for each in columns]
        )

    def arguments(self, parameters: Mapping[str, Any]) -> Any:
        given = {**self._constants, **parameters} if self._constants else parameters
        values = _converted(list(map(given.__getitem__, self._names)), self._binds)
        return values if self._by_position else dict(zip(self._names, values, strict=True))


def _converters(found: Sequence[_Convert | None]) -> list[tuple[int, _Convert]]:
    return [(place, convert) for place, convert in enumerate(found) if convert]


def _converted(values: list[Any], converters: list[tuple[int, _Convert]]) -> list[Any]:
    """None is NULL, for every type in the schema."""
    for place, convert in converters:
        if values[place] is not None:
            values[place] = convert(values[place])
    return values
