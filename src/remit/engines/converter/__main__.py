"""Converts the file on standard input. The argument names its kind, which is a module of this package."""

import json
import resource
import signal
import sys
from contextlib import suppress
from importlib import import_module

from remit.engines.converter import Unreadable

_MEMORY_BYTES = 2**30
_SECONDS = 120  # in case the runner, which waits for less, is killed


def _main(kind: str) -> None:
    signal.alarm(_SECONDS)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # macOS refuses any limit below the address space in use, which is vast there
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
    convert = import_module(f"{__package__}.{kind}").convert
    if sys.platform == "linux":
        from remit.sandbox.linux.computing_only import restrict_to_computing

        restrict_to_computing()
    options, data = json.loads(sys.stdin.buffer.readline()), sys.stdin.buffer.read()
    try:
        fields = dict(vars(convert(data, **options)))
    except Unreadable as error:
        fields = {"error": str(error)}
    except Exception as error:  # a damaged file can make a parser raise anything
        fields = {"error": f"It is damaged, or too large to read ({type(error).__name__}: {str(error)[:200]})."}
    converted = fields.pop("data", b"")
    sys.stdout.buffer.write(json.dumps(fields).encode() + b"\n" + converted)


if __name__ == "__main__":
    _main(sys.argv[1])
