"""Prepares an attempt that has credentials or request rules: its placeholders, and the authority that it trusts."""

import os
import re
import secrets
import ssl
from collections.abc import Mapping
from contextlib import suppress

from remit.model.access.credential_hosts import explain_unfit_value, group_credentials
from remit.model.limits import MIB
from remit.model.outcome import AttemptEnded, Reason
from remit.model.request import Request
from remit.sandbox.access_recorder import AccessRecorder
from remit.sandbox.egress.authority import CertificateAuthority
from remit.sandbox.egress.inspection import HostCredential, Inspection
from remit.sandbox.egress.inspector import Inspector
from remit.sandbox.policy.path_rules import Access, PathRules

_BUNDLE_VARIABLES = (
    *("SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT"),
    *("AWS_CA_BUNDLE", "CARGO_HTTP_CAINFO", "HTTPLIB2_CA_CERTS"),
)
"""Each of these names all the authorities that some programs trust."""
_ADDING_VARIABLES = ("NODE_EXTRA_CA_CERTS", "DENO_CERT")
"""Each of these adds to a program's own."""
_SYSTEM_BUNDLES = (
    *("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"),
    *("/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"),
)
"""Where Debian, Red Hat, SUSE and macOS keep theirs. A Python that was built elsewhere may not know."""
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----")
_BUNDLE_BYTES = 4 * MIB


def start_inspection(request: Request, recorder: AccessRecorder, folder: str) -> dict[str, str]:
    """Give the recorder an inspector, and return the variables that hold the placeholders and name the authority.

    Raises AttemptEnded if a credential's value cannot go in a header.
    """
    permissions, authority, credentials = request.authority.permissions, CertificateAuthority(), []
    for name, hosts in group_credentials(permissions.credentials).items():
        if problem := explain_unfit_value(name, value := request.credentials[name]):
            raise AttemptEnded(Reason.SECRET_MISSING, problem)
        credentials.append(
            HostCredential(name, tuple(hosts), f"remit_placeholder_{secrets.token_hex(12)}", value.strip())
        )
    inspection = Inspection(permissions.network, credentials, authority, recorder.record_network_warning)
    recorder.inspector = Inspector(inspection)
    trust = _write_trusted_certificates(authority, folder, dict(request.definition.env), recorder.path_rules)
    return trust | {credential.name: credential.placeholder for credential in credentials}


def _write_trusted_certificates(
    authority: CertificateAuthority, folder: str, env: Mapping[str, str], path_rules: PathRules
) -> dict[str, str]:
    """Write the files by which programs trust the attempt's authority too, and return the variables that name them.

    Where the task's `env` names a file for one of those variables, that file's authorities are kept.
    """
    system = next(filter(os.path.isfile, _SYSTEM_BUNDLES), ssl.get_default_verify_paths().openssl_cafile)
    paths = {os.path.realpath(path) for path in (system, os.environ.get("SSL_CERT_FILE")) if path}
    usual = dict.fromkeys(_BUNDLE_VARIABLES, b"".join(map(_read_certificates, paths)))
    usual |= dict.fromkeys(_ADDING_VARIABLES, b"")
    files: dict[bytes, str] = {}
    variables = {}
    for name, trusted in usual.items():
        if name in env:
            own = os.path.realpath(os.path.join(path_rules.confinement.workspace, env[name]))
            trusted = (_read_certificates(own) if path_rules.access(own) >= Access.READ else b"") or trusted
        if trusted not in files:
            files[trusted] = f"{folder}/authorities-{secrets.token_hex(4)}.pem"
            with open(files[trusted], "xb") as file:
                file.write(authority.certificate + trusted)
        variables[name] = files[trusted]
    return variables


def _read_certificates(path: str) -> bytes:
    """Return only the certificates in a file, which may also hold a key."""
    with suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return b"".join(found + b"\n" for found in _CERTIFICATE.findall(file.read(_BUNDLE_BYTES)))
    return b""
