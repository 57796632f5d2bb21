"""Doctor's checks of the home, its store, the store's keys and the config."""

import os
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path

from remit.config import Config
from remit.config.file import BadOverride
from remit.control import key_check
from remit.control.session import Session
from remit.home import account_name
from remit.model.access.actor import Scope
from remit.model.advice import Command, linked_step, next_step
from remit.model.errors import BadInput, Refused
from remit.operations.backups import recovery_keys
from remit.operations.backups.create import find_unsealed_backups
from remit.operations.doctor.database import check_postgres
from remit.operations.doctor.findings import Finding, Installation, failure, ok, split_problem_and_fix, warning
from remit.operations.open_store import read_database_url, require_own_store
from remit.runfiles.backup.swap import SWAP_PLAN
from remit.runfiles.disk_space import format_bytes
from remit.store import StoreDamaged, StoreUnavailable
from remit.store.admin.health import check_integrity, get_format_age
from remit.worker_wakeup import find_live_workers


def check_store(installation: Installation, open_session: Callable[[], Session]) -> Iterator[Finding]:
    """Check the home and its store, without making or upgrading either, and open a session for the later checks."""
    root, path = installation.home.root, installation.home.database
    folder = next(ancestor for ancestor in (root, *root.parents) if os.path.exists(ancestor))
    if not folder.is_dir() or (folder != root and not os.access(folder, os.W_OK)):
        yield failure(f"{root} cannot be Remit's home.", "Set REMIT_HOME to a folder that you can write to.")
    elif inaccessible := list(filter(_is_inaccessible, (root, path))):
        fix = f"sudo chown -R {account_name()} {shlex.quote(str(root))} && chmod -R u+rwX {shlex.quote(str(root))}"
        yield failure(f"You cannot both read and write {inaccessible[0]}.", fix)
    elif (root / SWAP_PLAN).exists():
        fix = next_step("If none is running, any other command puts the home back as it was", Command("list"))
        yield warning("A restore is under way, or was cut off.", fix)
    elif url := read_database_url():
        require_own_store(installation.home, url)
        yield from check_postgres(installation, url, open_session)
        yield from _check_home_is_private(installation)
    elif not path.exists():
        require_own_store(installation.home, None)
        installation.has_store = False
        yield ok(f"There is no store in {root} yet. The first command that needs one makes it.")
    else:
        try:
            yield from _check_sqlite(installation, open_session)
        except StoreDamaged as error:
            installation.opened_session = None
            yield failure(*split_problem_and_fix(error.message, Command("restore", "FILE")))
        except StoreUnavailable as error:
            yield failure(
                error.message, "See that its disk has room and can be written, and that nothing has it locked."
            )


def _check_sqlite(installation: Installation, open_session: Callable[[], Session]) -> Iterator[Finding]:
    home = installation.home
    if (age := get_format_age(home.database)) == "newer":
        yield failure(f"{home.database} was written by a newer version of Remit.", "Upgrade Remit.")
        return
    if age == "older":
        check_integrity(home.database)
        stop_older = "Stop the older Remit that is using it. " if find_live_workers(home) else ""
        fix = linked_step(f"{stop_older}Any other command brings it up to date", Command("list"))
        yield warning(f"{home.database} has an older format.", fix)
        return
    session = open_session()
    session.require(Scope.ADMIN)
    installation.opened_session = session  # first, so that the other checks can go on if the next step takes too long
    check_integrity(home.database)
    yield ok(f"{home.database} is sound ({format_bytes(home.database.stat().st_size)}).")
    yield from _check_home_is_private(installation)
    with session.store.read() as tx:
        try:
            key_check.check_secrets_key(home, tx)
        except Refused as error:
            yield failure(*split_problem_and_fix(error.message, "Restore it from a backup."))
    if recovery_keys.has_unshown_key(home):
        yield warning(recovery_keys.NOT_SHOWN_PROBLEM, recovery_keys.NOT_SHOWN_FIX)
    if unsealed := find_unsealed_backups(session):
        more = f", as do {len(unsealed) - 1:,} more" if unsealed[1:] else ""
        yield warning(
            f"The backup {unsealed[0]} holds the key to your secrets in clear{more}.",
            linked_step("Make a new backup, and delete those that an earlier Remit made", Command("backup", "FILE")),
        )


def _is_inaccessible(path: Path) -> bool:
    return os.path.exists(path) and not os.access(path, os.R_OK | os.W_OK)


def _check_home_is_private(installation: Installation) -> Iterator[Finding]:
    if (root := installation.home.root).exists() and root.stat().st_mode & 0o077:
        yield warning(f"Other accounts can look into {root}.", f"chmod 700 {shlex.quote(str(root))}")


def check_config(installation: Installation) -> Iterator[Finding]:
    """Check that the config is valid, and load it for the later checks."""
    path = installation.home.config
    try:
        installation.loaded_config = Config.load(installation.home)
    except BadOverride as error:
        yield failure(error.message, "Correct the variable, or unset it.")
    except BadInput as error:
        yield failure(error.message, f"Correct that in {path}.")
    else:
        yield ok(f"{path} is valid." if path.exists() else "There is no config.toml, so the defaults hold.")
