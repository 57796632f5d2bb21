"""Runs Apprise in a child process, which can be ended whatever a plugin is doing, and whose output goes nowhere.

The job goes in by a pipe, so that no token is on a command line. A line comes back for each part, then the result.
"""

import json
import math
import resource
import signal
import subprocess
import sys
from base64 import b64decode, b64encode
from contextlib import redirect_stdout, suppress
from dataclasses import asdict, replace
from datetime import datetime

from remit.channels.port import Attachment, Message, Rejected, Result, Sent, TryLater
from remit.channels.responses import timeout_failure
from remit.model.delivery import BodyFormat

_MEMORY_BYTES = 512 * 2**20  # plugins read the whole of an answer
_RESULTS: dict[str, type[Result]] = {"Sent": Sent, "TryLater": TryLater, "Rejected": Rejected}


def send_in_subprocess(address: str, message: Message, parts_sent: int, seconds: float) -> Result:
    """Send a message through a child process, and end that after `seconds`. The first `parts_sent` are skipped."""
    files = [(file.name, b64encode(file.content).decode()) for file in message.files]
    fields = {**vars(message), "at": message.at.isoformat(), "data": {}, "files": files}
    job = json.dumps([address, fields, parts_sent, seconds]).encode()
    try:
        output = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=job,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            timeout=seconds,
        ).stdout
        unfinished = TryLater("the process that was sending it stopped.")
    except subprocess.TimeoutExpired as timeout:
        output, unfinished = timeout.stdout or b"", timeout_failure(seconds)
    for kind, details in map(json.loads, output.splitlines()):
        if kind in _RESULTS:
            return _RESULTS[kind](**details)
        parts_sent = details
    return replace(unfinished, parts_sent=parts_sent)


def _main() -> None:
    """Be the child process: read the job, send its message, and report to the parent."""
    address, fields, parts_sent, seconds = json.load(sys.stdin)
    signal.alarm(math.ceil(seconds) + 1)  # in case the parent is killed
    if resource.getrlimit(resource.RLIMIT_DATA)[0] == resource.RLIM_INFINITY:
        with suppress(ValueError):  # macOS refuses any limit below the address space in use, which is vast there
            resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
    from remit.channels.apprise_send import send_parts

    parent = sys.stdout

    def report(kind: str, details: object) -> None:
        # With the parent gone this raises, so no further part is sent that nobody would record.
        print(json.dumps([kind, details]), file=parent, flush=True)

    fields["files"] = [Attachment(name, b64decode(content)) for name, content in fields["files"]]
    message = Message(**{**fields, "at": datetime.fromisoformat(fields["at"]), "format": BodyFormat(fields["format"])})
    with redirect_stdout(sys.stderr):
        result = send_parts(address, message, parts_sent, lambda count: report("part", count))
    report(type(result).__name__, {name: value for name, value in asdict(result).items() if name != "posts"})


if __name__ == "__main__":
    _main()
