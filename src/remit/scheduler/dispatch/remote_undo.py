"""Undoes a run whose files are on this node, when someone on another node asks for that."""

import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from remit.model.errors import RemitError
from remit.store import Store
from remit.store.shared_transaction import as_shared
from remit.store.undo_requests import UndoRequest

log = logging.getLogger(__name__)


class RemoteUndoHandler:
    """Carries out the requests to undo that are addressed to this node, one at a time, on a thread."""

    def __init__(self, store: Store, node: str, worker_id: str) -> None:
        self._store = store
        self._node = node
        self._worker_id = worker_id
        self._thread = ThreadPoolExecutor(1, "remote-undo")

    def check_for_requests(self) -> None:
        """Have the thread look for requests. This returns at once."""
        with suppress(RuntimeError):  # it has been closed
            self._thread.submit(self._take_requests)

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _take_requests(self) -> None:
        try:
            with self._store.write_concurrently() as tx:
                heartbeat_id = as_shared(tx).workers.get_heartbeat_id(self._worker_id)
                requests = as_shared(tx).undo_requests.take_for_node(self._node, heartbeat_id) if heartbeat_id else []
            for request in requests:
                self._carry_out(request)
        except RemitError as error:
            log.warning("A request to undo could not be seen to. %s", error.message)

    def _carry_out(self, request: UndoRequest) -> None:
        from remit.transitions.undo import undo_on_this_node

        answer: dict[str, object]
        try:
            answer = {"steps": [vars(step) for step in undo_on_this_node(self._store, request.run_id, request.actor)]}
        except RemitError as error:
            answer = {"error": {"code": error.code, "message": error.message}}
        except Exception as error:  # the pool would keep it to itself, and leave the asker waiting
            log.exception("Remit met an error of its own in undoing a run.")
            answer = {"error": {"code": "internal", "message": f"The worker that has its files met an error: {error}"}}
        with self._store.write_concurrently() as tx:
            as_shared(tx).undo_requests.set_answer(request.id, answer)
