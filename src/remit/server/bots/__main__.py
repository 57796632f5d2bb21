"""The entry point of the process that listens to bots, which `launcher` starts."""

import logging
import os
import sys
import threading

from remit.app import open_store
from remit.config.live import FallbackConfig
from remit.model.errors import RemitError
from remit.server.bots.listener import listen_to_bots
from remit.server.json_log import event, log_to_stderr


def main(log_format: str) -> int:
    """Listen until the parent closes this process's input, or no bot is left to listen to. Return the exit status."""
    stop = threading.Event()

    def stop_with_parent() -> None:
        os.read(0, 1)
        stop.set()

    threading.Thread(target=stop_with_parent, daemon=True).start()
    log_to_stderr(log_format)
    logging.getLogger("remit.server.bots").setLevel(logging.INFO)
    try:
        store, home = open_store()
        listen_to_bots(store, home, FallbackConfig(home), stop)
    except RemitError as error:
        logging.error("%s", error.message, extra=event("error", code=error.code))
        return 1
    return 0


if __name__ == "__main__":
    os._exit(main(*sys.argv[1:]))  # a library's threads may be in the middle of a call
