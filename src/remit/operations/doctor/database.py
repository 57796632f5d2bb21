"""Doctor's check of a store on PostgreSQL: the server, the store's format, and this node's keys and clock."""

from collections.abc import Callable, Iterator

from remit.control import key_check, signing_key
from remit.control.session import Session
from remit.model.access.actor import Scope
from remit.model.advice import Command, next_step
from remit.model.errors import Refused
from remit.model.messages.wording import format_seconds
from remit.operations.doctor.findings import Finding, Installation, failure, ok, split_problem_and_fix, warning
from remit.runfiles.disk_space import format_bytes
from remit.store import StoreUnavailable
from remit.store.admin.health import PostgresInfo, inspect_postgres
from remit.store.collections.cluster_settings import ClusterSetting

_MAX_CLOCK_SKEW_SECONDS = 2


def check_postgres(installation: Installation, url: str, open_session: Callable[[], Session]) -> Iterator[Finding]:
    """Check the database at `url`. If its format is current, open a session for the later checks."""
    try:
        server = inspect_postgres(url)
    except ImportError:
        open_session()  # which says how to install the driver
        raise
    except StoreUnavailable as error:
        yield failure(error.message, "See that the server is up and lets this machine in, and check the URL.")
        return
    if server.age is None:
        installation.has_store = False
        yield ok(f"{server.location} is empty, on PostgreSQL {server.version}. The first command makes its tables.")
    elif server.age == "newer":
        yield failure(f"{server.location} was written by a newer version of Remit.", "Upgrade Remit.")
    elif server.age == "older":
        upgrade = next_step("Then upgrade it", Command("migrate"))
        fix = "Stop every node, and take a dump, as Remit makes no copy. " + upgrade
        yield warning(f"{server.location} has an older format.", fix)
    else:
        (session := open_session()).require(Scope.ADMIN)
        installation.opened_session = session
        yield ok(
            f"{server.location} has this Remit's format, on PostgreSQL {server.version} ({format_bytes(server.bytes)})."
        )
        yield from _check_keys(session)
    yield from _check_server_settings(server)


def _check_keys(session: Session) -> Iterator[Finding]:
    with session.store.read() as tx:
        try:
            if key_check.check_secrets_key(session.home, tx):
                yield ok("This node's key opens the secrets.")
        except Refused as error:
            problem, fix = split_problem_and_fix(error.message)
            first_node = tx.cluster_settings.get_all().get(ClusterSetting.KEY_HOST)
            yield failure(problem, fix + f" The first was {first_node}." if first_node else fix)
    try:
        signing_key.require_if_used(session.home)
    except Refused as error:
        yield failure(*split_problem_and_fix(error.message))


def _check_server_settings(server: PostgresInfo) -> Iterator[Finding]:
    for name in server.unsafe:
        yield warning(f"PostgreSQL has {name} off, so after a crash a slot could start twice.", "Turn it on.")
    if (skew := abs(server.clock_ahead)) > _MAX_CLOCK_SKEW_SECONDS:
        direction = "ahead of" if server.clock_ahead > 0 else "behind"
        yield warning(
            f"This machine's clock is {format_seconds(skew)} {direction} the database's, by which slots fire.",
            "Keep both to NTP: sudo timedatectl set-ntp true",
        )
