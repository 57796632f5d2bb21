"""The overview page from the real server: in the large home, and in the small one."""

from collections.abc import Callable
from http.client import HTTPConnection

from benchmarks.homes import Filled, compared, get, homes


def rows() -> list[str]:
    large, small = homes()
    with large.remit.listening() as large_port, small.remit.listening() as small_port:
        return [compared("The overview page", _signed_in(large, large_port), _signed_in(small, small_port))]


def _signed_in(home: Filled, port: int) -> Callable[[], bytes]:
    connection = HTTPConnection("127.0.0.1", port)
    connection.request("GET", "/sign-in?" + home.remit.json("open")["url"].partition("?")[2])
    headers = connection.getresponse().headers
    return get(port, headers["Location"], {"Cookie": headers["Set-Cookie"].partition(";")[0]})
