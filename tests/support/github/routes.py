"""The tables of the fake GitHub's routes and state, and the answers that many routes share."""

import time
from urllib.parse import urlencode

NOT_FOUND = 404, {"message": "Not Found"}
ROUTES, SETUPS, HELPERS = [], [], {}


def route(method, pattern, needs="metadata"):
    """Add a route below /repos/OWNER/NAME, as a function of the server, the call and the pattern's groups.

    It returns (status, body) or (status, body, headers). `needs` names the token's permissions, any one of which will
    do, with spaces between them. A group of digits is passed as a number.
    """

    def add(function):
        ROUTES.append((method, pattern, needs.split(), function))
        return function

    return add


def setup(function):
    """Call a function with each new server, for it to add its state."""
    SETUPS.append(function)
    return function


def helper(function):
    """Offer a function to tests as a method of the server."""
    HELPERS[function.__name__] = function
    return function


def paged(github, call, found, key=None):
    """Answer with one page of a list, and the `Link` header. With a `key`, the list is wrapped as it is for checks."""
    size, page = min(100, int(call.query.get("per_page", 30))), int(call.query.get("page", 1))
    last = max(1, -(-len(found) // size))
    pages = {"prev": page - 1, "first": 1} if page > 1 else {}
    pages |= {"next": page + 1, "last": last} if page < last else {}
    address = f"{github.api}/repositories/{github.id}{call.rest}"
    links = [f'<{address}?{urlencode(call.query | {"page": to})}>; rel="{name}"' for name, to in pages.items()]
    shown = found[(page - 1) * size : page * size]
    body = {"total_count": len(found), key: shown} if key else shown
    return 200, body, {"Link": ", ".join(links)} if links else {}


def invalid(message):
    return 422, {"message": "Validation Failed", "errors": [{"code": "custom", "message": message}]}


def now():
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
