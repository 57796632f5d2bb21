"""A server's log, while nothing reads it."""

import logging
import os
import threading
from contextlib import redirect_stderr

from remit.cli.server_log import server_log
from tests.limits.limit import Limit


def held(_, count):
    """The first record fills the pipe, and so stalls the writer. The others wait."""
    reading, writing = os.pipe()
    log, written = logging.getLogger("remit"), []
    with open(reading, "rb", buffering=0) as reader:
        drain = threading.Thread(target=lambda: written.append(reader.readall()))
        with open(writing, "w") as stream, redirect_stderr(stream), server_log(to_stderr=True, structured=False):
            log.info("x" * 1_000_000)
            reader.read(1)
            for number in range(count):
                log.info("record %s", number)
            drain.start()
        drain.join()
    kept = written[0].count(b"record")
    return None if kept == count else f"{kept:,} are held"


LIMITS = (Limit("log records", 10_000, "10,000 are held", held),)
