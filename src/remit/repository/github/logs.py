"""Downloads the log of a job of GitHub Actions."""

import time

import httpx2

from remit.http_client import run_with_deadline
from remit.model.limits import MIB
from remit.repository.errors import RepositoryUnavailable, RepositoryUnreachable
from remit.repository.github.auth import SignedInRepository

_KEPT_BYTES = 8 * MIB
_TIMEOUT_SECONDS = 60.0


def download_job_log(repository: SignedInRepository, job: int) -> str:
    """Return a job's log, or the end of a very long one.

    GitHub answers with a signed address on another host, which is not sent the token.
    """
    path = f"/repos/{repository.name}/actions/jobs/{job}/logs"
    response = repository.api.call("GET", path, repository.token, repository.account, follows_redirects=False)
    if response.status != 302 or not (address := response.headers.get("location")):
        raise RepositoryUnreachable(f"The log could not be read. {response.summary}")
    deadline = time.monotonic() + _TIMEOUT_SECONDS

    def download() -> str:
        kept, is_cut = bytearray(), False
        with httpx2.stream("GET", address, timeout=_TIMEOUT_SECONDS) as reply:
            for chunk in reply.raise_for_status().iter_bytes():
                if time.monotonic() > deadline:
                    raise TimeoutError
                kept += chunk
                is_cut |= len(kept) > _KEPT_BYTES
                del kept[:-_KEPT_BYTES]
        text = kept.decode(errors="replace")
        return "[Its start is left out.]\n" + text.partition("\n")[2] if is_cut else text

    if not (future := run_with_deadline(download, _TIMEOUT_SECONDS, repository.api.check)).done() or future.exception():
        raise RepositoryUnavailable("The log could not be downloaded from where GitHub keeps it.")
    return future.result()
