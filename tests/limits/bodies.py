"""Requests to the API, on a loopback server of this process's own."""

from remit.model.limits import MIB
from tests.limits.limit import Limit
from tests.support.served import served

TASK = '{"name": "job", "definition": {"shell": "a"}}'


def posted(world, body):
    with served(world) as server:
        response = server.client().post("/api/v1/tasks", content=body)
    return None if response.is_success else response.json()["error"]["message"]


def nested(world, depth):
    """No request is sound at this depth, so only a complaint of the depth counts."""
    said = posted(world, '{"a":' * depth + "1" + "}" * depth)
    return said if "nested" in said else None


LIMITS = (
    Limit("API body bytes", 2 * MIB, "2 MiB", lambda world, n: posted(world, TASK.ljust(n)), 15, 512),
    Limit("API body levels", 32, "32 deep", nested, 15, 512),
)
