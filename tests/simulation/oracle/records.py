"""What the store has committed, read in plain SQL on a connection of the oracle's own."""

from collections import namedtuple
from functools import cache

_KEYS = {
    **dict.fromkeys(("tasks", "grants", "runs", "deliveries"), "id"),
    **dict.fromkeys(("changes", "halts"), "seq"),
    "revisions": "task_id || '#' || number",
    "attempts": "run_id || '#' || number",
}
_row_type = cache(namedtuple)


class Table(dict):
    """Its rows by key, and what the last commit did to them."""

    def __init__(self, connection, name):
        self.name, self._connection, self._query = name, connection, f"SELECT {_KEYS[name]} AS pk, * FROM {name}"
        self._row = _row_type(name, tuple(column[0] for column in connection.execute(self._query).description))
        self._read, self._before = [], {}
        self.added = self.changed = self.removed = ()

    def refresh(self):
        self.added, self.changed, self.removed, self._before = [], [], [], {}
        if (read := self._connection.execute(self._query).fetchall()) == self._read:
            return
        for row in [self._row(*values) for values in read if self.get(values[0]) != values]:
            self._before[row.pk] = before = self.get(row.pk)
            self.changed.append((before, row)) if before else self.added.append(row)
            self[row.pk] = row
        if len(read) != len(self):
            self.removed = [self.pop(key) for key in sorted(self.keys() - {values[0] for values in read})]
        self._read = read

    def before(self, key):
        return self._before.get(key, self.get(key))

    @property
    def written(self):
        """Pairs of a row as it was, or None, and as it is."""
        return [*((None, row) for row in self.added), *self.changed]


class Records:
    """The oracle's copy of the store's tables, refreshed after each commit."""

    def __init__(self, connection):
        self._connection = connection
        self._beats = []
        self.tables = [Table(self._connection, name) for name in _KEYS]
        vars(self).update({table.name: table for table in self.tables})

    def refresh(self, rows):
        """After a commit that wrote so many rows. Whether any of them matter."""
        beats, self._beats = self._beats, self._connection.execute("SELECT beat FROM workers").fetchall()
        if rows <= (beats != self._beats):
            return False
        self._connection.execute("BEGIN")
        for table in self.tables:
            table.refresh()
        self._connection.execute("COMMIT")
        return any(table.added or table.changed or table.removed for table in self.tables)

    def ended_runs(self):
        return [run for before, run in self.runs.written if run.finished_at and not (before and before.finished_at)]

    def open_attempts(self):
        return [attempt for attempt in self.attempts.values() if not attempt.ended_at]
