"""Authenticates as a GitHub App, and gets an installation's token for one repository."""

import json
import re
import time
from collections.abc import Mapping

from remit.model.outcome import AttemptEnded, Reason
from remit.repository.errors import RepositoryUnreachable
from remit.repository.github.api import GitHubClient, GitHubResponse

_READ_PERMISSIONS = {"contents": "read", "metadata": "read"}
_PUBLISH_PERMISSIONS = {"contents": "write", "metadata": "read", "pull_requests": "write"}


class GitHubApp:
    """A GitHub App, known by its id or client id and its private key."""

    def __init__(self, api: GitHubClient, name: str, key: str) -> None:
        self._api, self._name, self._key = api, name, key

    def find_installation(self, repository: str) -> GitHubResponse | None:
        """Fetch the App's installation on a repository, or return None if it is not installed there."""
        response = self._call("GET", f"/repos/{repository}/installation")
        return None if response.status == 404 else self._require_success(response)

    def create_token(
        self, installation: GitHubResponse, repository: str, *, to_publish: bool, rights: Mapping[str, str]
    ) -> str:
        """Create a token for this repository alone. It can only read code, unless `to_publish`.

        It also has those of `rights` that the installation has, since GitHub refuses a token that asks for more.
        """
        # A repository that was renamed is known only by the number that GitHub redirected to.
        renamed = re.search(r"/repositories/(\d+)/installation$", installation.url)
        scope = {"repository_ids": [int(renamed[1])]} if renamed else {"repositories": [repository.partition("/")[2]]}
        path = f"/app/installations/{installation.body['id'].of_type(int)}/access_tokens"
        held = installation.body["permissions"]
        permissions = {name: level for name, level in rights.items() if held[name].text in (level, "write")}
        permissions |= _PUBLISH_PERMISSIONS if to_publish else _READ_PERMISSIONS
        response = self._call("POST", path, {**scope, "permissions": permissions})
        return self._require_success(response).body["token"].text

    def _call(self, method: str, path: str, body: object = None) -> GitHubResponse:
        return self._api.call(method, path, sign_app_token(self._name, self._key), f"app {self._name}", body)

    def _require_success(self, response: GitHubResponse) -> GitHubResponse:
        if response.status == 401:
            detail = f"GitHub does not take the App's key. Check `app`, the key and the clock. {response.summary}"
            raise AttemptEnded(Reason.GITHUB_SIGN_IN, detail)
        if response.status >= 300:
            raise RepositoryUnreachable(f"The App was given no access. {response.summary}")
        return response


def can_publish(installation: GitHubResponse) -> bool:
    """Tell whether an installation has the rights that a pull request takes."""
    return all(installation.body[f"permissions.{name}"].text == "write" for name in ("contents", "pull_requests"))


def sign_app_token(app: str, key: str) -> str:
    """Sign the App's JWT. As clocks differ, it starts a minute ago and ends short of GitHub's limit of ten minutes."""
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
    from cryptography.hazmat.primitives.serialization import load_pem_private_key
    from jwt import PyJWS

    try:
        private_key = load_pem_private_key(key.replace("\\n", "\n").encode(), None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        private_key = None
    if not isinstance(private_key, RSAPrivateKey):
        raise AttemptEnded(Reason.GITHUB_SIGN_IN, "The App's key is not the .pem file that GitHub makes for an App.")
    now = int(time.time())
    claims = {"iat": now - 60, "exp": now + 480, "iss": int(app) if app.isdecimal() else app}
    # Not `jwt.encode`, which refuses an App's number as the issuer unless it is a string.
    return PyJWS().encode(json.dumps(claims).encode(), private_key, "RS256")
