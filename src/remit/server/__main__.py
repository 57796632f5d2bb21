"""The entry point of the HTTP process, which `launcher` starts."""

import logging
import os
import socket
import sys
import threading


def _exit_with_parent() -> None:
    """Exit as soon as the parent dies and so closes stdin, to free the port for whatever replaces it."""
    os.read(0, 1)
    os._exit(1)


def main(descriptor: str, url: str, log_format: str, role: str, idle_seconds: str = "inf") -> None:
    """Serve HTTP on the inherited socket `descriptor`. `role` is `scheduling` if the parent runs a scheduler."""
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    from remit.app import open_store
    from remit.control.open_file_limit import raise_limit
    from remit.http.service import Service
    from remit.model.errors import RemitError
    from remit.server.connections import FILES_WANTED
    from remit.server.json_log import event, log_to_stderr
    from remit.server.listener import HttpServer

    raise_limit(FILES_WANTED)
    log_to_stderr(log_format)
    # These warn of each malformed request, with which a stranger could fill the log.
    for library in ("uvicorn", "mcp"):
        logging.getLogger(library).setLevel(logging.ERROR)
    try:
        service = Service(*open_store(), url)
    except RemitError as error:
        logging.error("%s", error.message, extra=event("error", code=error.code))
        sys.exit(1)
    server = HttpServer(service, scheduling=role == "scheduling", idle_seconds=float(idle_seconds))
    server.run([socket.socket(fileno=int(descriptor))])


if __name__ == "__main__":
    main(*sys.argv[1:])
