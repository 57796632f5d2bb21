"""Being a GitHub App: its signed token, and an installation's token for one repository."""

import json
import re
import time

from remit.model.outcome import AttemptEnded, Reason
from remit.repository.errors import RepositoryUnreachable
from remit.repository.github.api import Answer, Api

_TO_READ = {"contents": "read", "metadata": "read"}
_TO_PUBLISH = {"contents": "write", "metadata": "read", "pull_requests": "write"}


class App:
    def __init__(self, api: Api, name: str, key: str) -> None:
        self._api, self._name, self._key = api, name, key

    def installation(self, repository: str) -> Answer | None:
        """None if it is not installed there."""
        answer = self._call("GET", f"/repos/{repository}/installation")
        return None if answer.status == 404 else self._accepted(answer)

    def token(self, installation: Answer, repository: str, *, to_publish: bool) -> str:
        # One that was renamed is known only by the number that GitHub redirected to.
        moved = re.search(r"/repositories/(\d+)/installation$", installation.url)
        only = {"repository_ids": [int(moved[1])]} if moved else {"repositories": [repository.partition("/")[2]]}
        path = f"/app/installations/{installation.body['id'].of_type(int)}/access_tokens"
        answer = self._call("POST", path, {**only, "permissions": _TO_PUBLISH if to_publish else _TO_READ})
        return self._accepted(answer).body["token"].text

    def _call(self, method: str, path: str, body: object = None) -> Answer:
        return self._api.call(method, path, signed_token(self._name, self._key), f"app {self._name}", body)

    def _accepted(self, answer: Answer) -> Answer:
        if answer.status == 401:
            detail = f"GitHub does not take the App's key. Check `app`, the key and the clock. {answer.quoted}"
            raise AttemptEnded(Reason.GITHUB_SIGN_IN, detail)
        if answer.status >= 300:
            raise RepositoryUnreachable(f"The App was given no access. {answer.quoted}")
        return answer


def may_publish(installation: Answer) -> bool:
    return all(installation.body[f"permissions.{name}"].text == "write" for name in ("contents", "pull_requests"))


def signed_token(app: str, key: str) -> str:
    """A JWT that began a minute ago and ends short of GitHub's ten, as clocks differ."""
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
    from cryptography.hazmat.primitives.serialization import load_pem_private_key
    from jwt import PyJWS

    try:
        private = load_pem_private_key(key.replace("\\n", "\n").encode(), None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        private = None
    if not isinstance(private, RSAPrivateKey):
        raise AttemptEnded(Reason.GITHUB_SIGN_IN, "The App's key is not the .pem file that GitHub makes for an App.")
    now = int(time.time())
    claims = {"iat": now - 60, "exp": now + 480, "iss": int(app) if app.isdecimal() else app}
    # Not `jwt.encode`, which refuses an App's number as the issuer unless it is a string.
    return PyJWS().encode(json.dumps(claims).encode(), private, "RS256")
