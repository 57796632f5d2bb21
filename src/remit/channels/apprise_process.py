"""Sends a message with Apprise, in a child process whose time and memory are limited."""

import resource
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from remit.channels.port import Message, Result, TryLater
from remit.channels.sending_process import run_in_child

_MEMORY_BYTES = 512 * 2**20  # plugins read the whole of an answer


def send_in_subprocess(address: str, message: Message, parts_sent: int, seconds: float) -> Result:
    """Send a message through a child process, and end that after `seconds`. The first `parts_sent` are skipped."""
    counts, result = run_in_child(address, partial(_send, address, replace(message, data={}), parts_sent), seconds)
    return replace(result, parts_sent=max([parts_sent, *counts])) if isinstance(result, TryLater) else result


def _send(address: str, message: Message, parts_sent: int, report: Callable[[int], None]) -> Result:
    """Do the child's part."""
    if resource.getrlimit(resource.RLIMIT_DATA)[0] == resource.RLIM_INFINITY:
        with suppress(ValueError):  # macOS refuses any limit below the address space in use, which is vast there
            resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
    from remit.channels.apprise_send import send_parts

    return send_parts(address, message, parts_sent, report)
