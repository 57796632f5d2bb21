"""The fake GitHub's server: tokens, the App, smart HTTP, and the way from a request to its route."""

import hashlib
import json
import re
import secrets
import subprocess
import threading
import time
from base64 import b64decode, urlsafe_b64decode
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlencode, urlsplit

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from tests.support.github.routes import HELPERS, NOT_FOUND, ROUTES, SETUPS
from tests.support.web import Loopback

APP, INSTALLATION, REPOSITORY = "Iv23liTest", 77, 4242
BOT = "remit-test[bot]"
_LEVELS = {None: 0, "none": 0, "read": 1, "write": 2, "admin": 2}


@cache
def app_key():
    return rsa.generate_private_key(65537, 2048)


def pem(key):
    form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    return key.private_bytes(*form).decode()


@dataclass
class Token:
    """An access token that the fake GitHub accepts."""

    permissions: dict
    login: str | None = None
    """None for an installation's."""
    expires: float = field(default_factory=lambda: time.time() + 3600)


@dataclass
class Call:
    """A request that the fake GitHub received."""

    method: str
    path: str
    query: dict
    headers: object
    body: bytes
    at: float = field(default_factory=time.time)
    rest: str = ""
    """The path below the repository's."""
    login: str = ""
    """Whose token it came with."""

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def line(self):
        return f"{self.method} {self.path}"


class GitHub(Loopback):
    """It has one private repository. `before` and `after` hold a step to take once, at a call that matches a pattern.

    A step that returns an answer, as (status, body, headers), gives it in place of the real one.
    """

    def __init__(self, folder, name="acme/shop", certificate=None):
        super().__init__(_Handler, certificate)
        self.folder, self.name, self.old_names = folder, name, []
        self.id, self.is_public, self._lock = REPOSITORY, False, threading.RLock()
        self.app_permissions = {"contents": "write", "pull_requests": "write", "metadata": "read", "issues": "write"}
        self.collaborators, self.tokens, self.calls = {}, {}, []
        self.before, self.after = {}, {}
        self.others = {}
        """The folders of more repositories, by name, which can only be cloned."""
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.port}"
        self.api = f"{self.url}/api/v3"
        vars(self).update({name: partial(function, self) for name, function in HELPERS.items()})
        for function in SETUPS:
            function(self)

    def token_of(self, login, permission="write", **narrowed):
        """`narrowed` are the permissions of a fine-grained token."""
        self.collaborators[login] = permission
        self.tokens[token := f"ghp_{secrets.token_hex(18)}"] = Token(narrowed, login)
        return token

    def expire_tokens(self):
        for token in self.tokens.values():
            token.expires = 0

    def rename(self, name):
        self.old_names.append(self.name)
        self.name = name

    def git(self, *arguments):
        return subprocess.run(["git", *arguments], cwd=self.folder, capture_output=True, text=True).stdout.strip()

    def answer(self, call):
        self.calls.append(call)
        if scripted := _step(self.before, call):
            return scripted
        if call.path.startswith("/lfs/"):
            return 200, self.lfs[call.path.removeprefix("/lfs/")]
        real = self._rest(call) if call.path.startswith("/api/v3/") else self._smart_http(call)
        return _step(self.after, call) or real

    def _rest(self, call):
        path, text = (
            call.path.removeprefix("/api/v3"),
            re.sub("^(Bearer|token) ", "", call.headers.get("authorization", "")),
        )
        if not call.headers.get("user-agent"):
            return 403, {"message": "Please make sure your request has a User-Agent header"}
        as_app = path.startswith("/app/") or path.endswith("/installation")
        if not (_is_the_apps(text) if as_app else self._live(text)):
            return 401, {"message": "A JSON web token could not be decoded" if as_app else "Bad credentials"}
        if path == f"/app/installations/{INSTALLATION}/access_tokens" and call.method == "POST":
            return self._installation_token(json.loads(call.body))
        if path == "/user":
            login = self.tokens[text].login
            return (200, self.user(login)) if login else (403, {"message": "Resource not accessible by integration"})
        named, rest = re.fullmatch(r"(?:/repos/([^/]+/[^/]+)|/repositories/\d+)?(.*)", path).groups()
        if named in self.old_names:
            moved = {"Location": f"{self.api}/repositories/{REPOSITORY}{rest}"}
            return 301 if call.method == "GET" else 307, {"message": "Moved Permanently"}, moved
        if named in self.others and not rest:
            return 200, {"full_name": named, "permissions": {"pull": True}}
        if named and named.lower() != self.name.lower():
            return NOT_FOUND
        if as_app:
            is_installed = self.app_permissions is not None
            return (200, {"id": INSTALLATION, "permissions": self.app_permissions}) if is_installed else NOT_FOUND
        return self._of_repository(call, rest, self.tokens[text])

    def _of_repository(self, call, rest, token):
        if not self._level(token, "metadata"):
            return NOT_FOUND
        if not rest:
            user = Token({}, token.login) if token.login else token  # however narrow their token is
            rights = {"pull": True, "push": self._level(user, "contents") > 1}
            about = {"id": REPOSITORY, "full_name": self.name, "archived": False, "permissions": rights}
            return 200, about | {"default_branch": self.git("symbolic-ref", "--short", "HEAD")}
        if login := re.fullmatch(r"/collaborators/([^/]+)/permission", rest):
            return 200, {"permission": self.collaborators.get(login[1], "none")}
        call.rest, call.login = rest, token.login or BOT
        for method, pattern, needs, function in ROUTES:
            if method == call.method and (found := re.fullmatch(pattern, rest)):
                if max(self._level(token, name) for name in needs) < (1 if method == "GET" else 2):
                    return 403, {"message": "Resource not accessible by integration"}
                with self._lock:
                    groups = (int(each) if each.isdecimal() and len(each) < 20 else each for each in found.groups())
                    return _with_etag(call, *function(self, call, *groups))
        return NOT_FOUND

    def _installation_token(self, asked):
        names, ids = asked.get("repositories", []), asked.get("repository_ids", [])
        if set(map(str.lower, names)) - {self.name.partition("/")[2].lower()} or set(ids) - {REPOSITORY}:
            return 422, {"message": "There is at least one repository that does not exist or is not accessible."}
        permissions = asked.get("permissions", self.app_permissions)
        if any(_LEVELS[level] > _LEVELS[self.app_permissions.get(name)] for name, level in permissions.items()):
            return 422, {"message": "The permissions requested are not granted to this installation."}
        self.tokens[token := f"ghs_{secrets.token_hex(18)}"] = Token(permissions)
        return 201, {"token": token, "permissions": permissions}

    def _smart_http(self, call):
        name, _, rest = call.path[1:].partition(".git")
        pushes = "git-receive-pack" in (call.query.get("service"), rest[1:])
        basic = call.headers.get("authorization", "").removeprefix("Basic ")
        token = self._live(b64decode(basic).decode().partition(":")[2])
        if not token and (pushes or not self.is_public):
            return 401, b"", {"WWW-Authenticate": 'Basic realm="GitHub"'}
        if name.lower() != self.name.lower() and name not in self.others:
            return 404, b"Repository not found."
        if token and self._level(token, "contents") < 1 + pushes:
            return 403, b"Access to repository not granted."
        if rest == "/info/lfs/objects/batch":
            return self.answer_lfs_batch(call)
        variables = {
            "PATH": "/usr/local/bin:/usr/bin:/bin",
            "GIT_PROJECT_ROOT": str(self.others.get(name, self.folder)),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "someone",
            "PATH_INFO": rest,
            "REQUEST_METHOD": call.method,
            "QUERY_STRING": urlencode(call.query),
            "CONTENT_TYPE": call.headers.get("content-type", ""),
            "HTTP_CONTENT_ENCODING": call.headers.get("content-encoding", ""),
            "GIT_PROTOCOL": call.headers.get("git-protocol", ""),
        }
        printed = subprocess.run(["git", "http-backend"], input=call.body, env=variables, capture_output=True).stdout
        head, _, body = printed.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return int(headers.pop("Status", "200")[:3]), body, headers

    def _live(self, text):
        return token if (token := self.tokens.get(text)) and token.expires > time.time() else None

    def _level(self, token, name):
        if not token.login:
            return _LEVELS[token.permissions.get(name)]
        return min(_LEVELS[self.collaborators.get(token.login)], _LEVELS[token.permissions.get(name, "write")])


def _with_etag(call, status, body, headers=None):
    """Give a successful GET its ETag, or answer 304 if the caller has that one."""
    if (call.method, status) != ("GET", 200):
        return status, body, headers or {}
    headers = (headers or {}) | {"ETag": f'W/"{hashlib.sha256(repr(body).encode()).hexdigest()}"'}
    return (304, b"", headers) if call.headers.get("if-none-match") == headers["ETag"] else (200, body, headers)


def _step(steps, call):
    pattern = next((each for each in steps if re.search(each, call.line)), None)
    return pattern and steps.pop(pattern)()


def _is_the_apps(jwt):
    try:
        head, claims, signature = (urlsafe_b64decode(part + "==") for part in jwt.split("."))
        app_key().public_key().verify(signature, jwt.rpartition(".")[0].encode(), padding.PKCS1v15(), hashes.SHA256())
    except (ValueError, InvalidSignature):
        return False
    claims, now = json.loads(claims), time.time()
    return (
        json.loads(head)["alg"] == "RS256"
        and claims["iss"] == APP
        and claims["iat"] <= now < claims["exp"] <= now + 600
    )


class _Handler(BaseHTTPRequestHandler):
    """Handles one request to the fake GitHub."""

    def do_GET(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("content-length", 0)))
        while self.headers.get("transfer-encoding") and (size := int(self.rfile.readline(), 16)):
            body += self.rfile.read(size + 2)[:-2]
        call = Call(self.command, url.path, dict(parse_qsl(url.query)), self.headers, body)
        status, content, headers = (*self.server.owner.answer(call), {})[:3]
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(content)}).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

    do_POST = do_PATCH = do_PUT = do_DELETE = do_GET

    def log_message(self, *_):
        pass
