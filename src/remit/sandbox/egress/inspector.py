"""The part of the egress proxy that reads requests. Only a run with a credential or a request rule loads it."""

from collections.abc import Callable, Collection, Sequence

from remit.model.access.hosts import Address, canonical_host
from remit.model.outcome import Refusal
from remit.sandbox.egress.dial import Dialler
from remit.sandbox.egress.inspected_connection import ConnectionTarget, InspectedConnection
from remit.sandbox.egress.inspected_requests import InspectedHost
from remit.sandbox.egress.inspection import Inspection
from remit.sandbox.egress.relay import RelayEnd

Report = Callable[[Refusal], None]


class Inspector:
    """Serves the three ways to an inspected host: a tunnel, a plain request, and a connection to its address."""

    def __init__(self, inspection: Inspection) -> None:
        self.inspection = inspection

    def serve_tunnel(
        self,
        client: RelayEnd,
        host: str,
        port: int,
        inspected: Sequence[str],
        received: bytes,
        dialler: Dialler,
        report: Report,
    ) -> None:
        """Serve a client whose CONNECT has been answered, and which has sent `received` since."""
        destination = ConnectionTarget(canonical_host(host) or host, port, inspected)
        InspectedConnection(client, destination, self.inspection, dialler, report).serve(received)

    def open_plain_host(self, name: str, port: int, dialler: Dialler, report: Report) -> InspectedHost:
        return InspectedHost(name, port, self.inspection, dialler, report, uses_tls=False)

    def find_destination(self, address: Address, port: int, looked_up: Collection[str]) -> ConnectionTarget | None:
        """Return where a connection to an address leads, or None if no inspected host is there. It may look names up.

        `looked_up` are the names by which the run has found that address.
        """
        if not (inspected := self.inspection.find_hosts_at(address, port, looked_up)):
            return None
        others = [name for name in (str(address), *sorted(looked_up)) if self.inspection.is_unread(name, port)]
        return ConnectionTarget(str(address), port, inspected, others, is_direct=True)

    def serve_direct(self, client: RelayEnd, destination: ConnectionTarget, dialler: Dialler, report: Report) -> None:
        """Serve a client that takes itself to be connected to the host."""
        InspectedConnection(client, destination, self.inspection, dialler, report).serve()
