"""The certificate authority of one attempt, by which the egress proxy answers TLS in the name of an inspected host."""

import secrets
import ssl
import tempfile
import threading
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from remit.model.access.hosts import parse_ip_address

_CLOCK_SKEW = timedelta(hours=1)
_VALID_FOR = timedelta(days=365)
"""Longer than any attempt. What ends the authority is that its key is gone."""
_MOST_CONTEXTS = 256
_PEM = serialization.Encoding.PEM


class CertificateAuthority:
    """A new authority, whose key is only ever in this process's memory. Any thread may use it."""

    def __init__(self) -> None:
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _make_name(f"Remit attempt {secrets.token_hex(8)}")
        usage = x509.KeyUsage(False, False, False, False, False, True, True, False, False)  # certificates and CRLs
        certificate = (
            self._start_certificate(self._name, self._key.public_key())
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(usage, critical=True)
            .sign(self._key, hashes.SHA256())
        )
        self.certificate = certificate.public_bytes(_PEM)
        """The authority's certificate, as PEM, which the run is given to trust."""
        self._lock = threading.Lock()
        self._contexts: dict[str, ssl.SSLContext] = {}

    def get_server_context(self, host: str) -> ssl.SSLContext:
        """Return the TLS context that answers as this canonical host."""
        with self._lock:
            if host not in self._contexts:
                if len(self._contexts) >= _MOST_CONTEXTS:
                    self._contexts.clear()
                self._contexts[host] = self._make_server_context(host)
            return self._contexts[host]

    def _make_server_context(self, host: str) -> ssl.SSLContext:
        key, address = ec.generate_private_key(ec.SECP256R1()), parse_ip_address(host)
        names = x509.SubjectAlternativeName([x509.IPAddress(address) if address else x509.DNSName(host)])
        certificate = (
            self._start_certificate(_make_name(host[-64:]), key.public_key())
            .add_extension(names, critical=False)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .sign(self._key, hashes.SHA256())
        )
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.set_alpn_protocols(["http/1.1"])
        # `ssl` takes a key only from a file, so the file is encrypted with a password that is never written.
        password = secrets.token_hex(32).encode()
        encryption = serialization.BestAvailableEncryption(password)
        with tempfile.NamedTemporaryFile(prefix=".remit-", buffering=0) as file:
            sealed_key = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, encryption)
            file.write(certificate.public_bytes(_PEM) + sealed_key)
            context.load_cert_chain(file.name, password=password)
        return context

    def _start_certificate(self, subject: x509.Name, key: ec.EllipticCurvePublicKey) -> x509.CertificateBuilder:
        now = datetime.now(UTC)
        return (
            x509.CertificateBuilder(
                self._name, subject, key, x509.random_serial_number(), now - _CLOCK_SKEW, now + _VALID_FOR
            )
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key), critical=False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()), critical=False)
        )


def _make_name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])
