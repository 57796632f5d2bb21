"""Queries on grants, and on what each grant's runs have shown: tolerated refusals, and the cost of watching."""

import json
from collections.abc import Collection, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any, cast

from sqlalchemy import bindparam, delete, func, insert, select, update

from remit.model.access.destinations import Destination
from remit.model.access.permissions import Permissions, Right
from remit.model.access.scripts import Script
from remit.model.agents import AgentProgram
from remit.model.fast_dataclass import fast_construct
from remit.model.grants.grant import Grant
from remit.model.mcp_servers import ServerTool
from remit.model.refusals import AcceptedRefusals
from remit.model.request import Authority
from remit.model.rules.watch_history import WatchHistory
from remit.store.collections.base import Queries
from remit.store.prepared import PreparedStatement
from remit.store.schema import grants, tolerated, watch_histories

_FIELDS = ("id", "revision", "authority", "grantor", "granted_at", "expires_at", "revoked_at", "run_id")
GRANT_COLUMNS = grants.c[_FIELDS]
_BY_IDS = select(*GRANT_COLUMNS).where(grants.c.id.in_(bindparam("keys")))
STANDING_GRANTS = select(*GRANT_COLUMNS).where(grants.c.run_id.is_(None))
_LATEST = STANDING_GRANTS.where(grants.c.task_id == bindparam("task")).order_by(grants.c.seq.desc()).limit(1)
_INSERT = insert(grants)
_TOLERATED = PreparedStatement(select(tolerated.c.refusal).where(tolerated.c.grant_id == bindparam("grant")))
_WATCH_HISTORY = PreparedStatement(
    select(*watch_histories.c["is_costly", "needs_look", "assists"]).where(
        watch_histories.c.grant_id == bindparam("grant")
    )
)
_CLEAR_WATCH_HISTORY = PreparedStatement(
    delete(watch_histories).where(watch_histories.c.grant_id == bindparam("grant"))
)
_ADD_WATCH_HISTORY = PreparedStatement(insert(watch_histories))


def grant_from_row(values: Sequence[Any]) -> Grant:
    fields = dict(zip(_FIELDS, values, strict=True))
    fields["authority"] = _parse_authority(fields["authority"])
    return fast_construct(Grant, fields)


@lru_cache(maxsize=256)
def _parse_authority(text: str) -> Authority:
    data = json.loads(text)
    permissions = Permissions.from_json(data["permissions"])
    tools = tuple(ServerTool(**tool) for tool in data["server_tools"])
    agent = AgentProgram.from_json(data["agent"]) if data.get("agent") else None
    lists: dict[str, Any] = {key: tuple(value) for key, value in data.items() if isinstance(value, list)}
    denied = tuple(Right(*right) for right in data.get("denied") or ())
    provider = data.get("provider") and _parse_destination(data["provider"])
    lists["fallback_providers"] = tuple(map(_parse_destination, data.get("fallback_providers", ())))
    parsed = {"permissions": permissions, "server_tools": tools, "agent": agent, "denied": denied, "provider": provider}
    scripts = tuple(map(Script.from_json, data.get("scripts", ())))
    return Authority(**data | lists | parsed | {"scripts": scripts})


def _parse_destination(data: dict[str, Any]) -> Destination:
    return Destination(data["address"], data["api"], tuple(data["key_names"]))


class GrantQueries(Queries):
    def add(self, task_id: str, grant: Grant) -> None:
        authority = vars(grant.authority) | {"permissions": grant.authority.permissions.to_json()}
        self._write(_INSERT, [vars(grant) | {"task_id": task_id, "authority": json.dumps(authority, default=vars)}])

    def get_by_ids(self, ids: Collection[str]) -> dict[str, Grant]:
        return {row.id: grant_from_row(row) for row in self._rows_for_keys(_BY_IDS, ids)}

    def get_latest(self, task_id: str) -> Grant | None:
        """Return the task's newest grant, whatever its revision and even if it is revoked. One for one run is none."""
        return next(map(grant_from_row, self._rows(_LATEST, task=task_id)), None)

    def get_latest_for_trial(self, task_id: str) -> Grant | None:
        """Return the grant of the task's newest trial."""
        query = select(*GRANT_COLUMNS).where(grants.c.task_id == task_id, grants.c.revision < 0)
        return next(map(grant_from_row, self._rows(query.order_by(grants.c.seq.desc()).limit(1))), None)

    def get_first_granted_at(self, task_id: str, expires_at: datetime) -> datetime:
        """Return when the task first had a grant with this expiry. Later grants only carried the expiry over."""
        has_same_expiry = (grants.c.task_id == task_id) & (grants.c.expires_at == expires_at)
        return cast(datetime, self._rows(select(func.min(grants.c.granted_at)).where(has_same_expiry))[0][0])

    def get_tolerated_refusals(self, grant_id: str) -> frozenset[str]:
        """Return the identities of the refusals that the grant's successful runs have met."""
        return frozenset(refusal for [refusal] in _TOLERATED.rows(self._connection, {"grant": grant_id}))

    def get_accepted_refusals(self, grant_id: str) -> AcceptedRefusals:
        """Return the refusals that do not count against the grant's runs: those tolerated, and those ignored."""
        return AcceptedRefusals(
            self.get_tolerated_refusals(grant_id), self.get_by_ids([grant_id])[grant_id].authority.ignored
        )

    def get_watch_history(self, grant_id: str) -> WatchHistory:
        for is_costly, needs_look, assists in _WATCH_HISTORY.rows(self._connection, {"grant": grant_id}):
            return WatchHistory(is_costly, needs_look, tuple(assists))
        return WatchHistory()

    def save_watch_history(self, grant_id: str, history: WatchHistory) -> None:
        _CLEAR_WATCH_HISTORY.write(self._connection, [{"grant": grant_id}])
        _ADD_WATCH_HISTORY.write(self._connection, [{"grant_id": grant_id, **vars(history)}])

    def add_tolerated_refusals(self, grant_id: str, refusals: Collection[str]) -> None:
        self._write(insert(tolerated), [{"grant_id": grant_id, "refusal": refusal} for refusal in refusals])

    def revoke_all(self, task_id: str, now: datetime) -> None:
        unrevoked = update(grants).where(grants.c.task_id == task_id, grants.c.revoked_at.is_(None))
        self._connection.execute(unrevoked.values(revoked_at=now))
