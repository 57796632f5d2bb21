"""Recognises the files in which people keep keys and passwords, by their names."""

import re

_CREDENTIAL = re.compile(
    r"/(?:\.(?:ssh|gnupg|aws|azure|kube|password-store|netrc|pgpass|my\.cnf|mylogin\.cnf|msmtprc|fetchmailrc|mbsyncrc"
    r"|git-credentials|npmrc|pypirc|s3cfg|boto|vault-token|smbcredentials|docker/config\.json|env(?:\.\w+)?"
    r"|config/(?:gh|gcloud|rclone|msmtp|sops|borg/keys)|local/share/keyrings)"
    r"|etc/(?:g?shadow|ssl/private|ssh/ssh_host_\w+_key|mysql/debian\.cnf)|id_(?:rsa|dsa|ecdsa|ed25519)"
    r"|[^/]*\.(?:key|p12|pfx|kdbx|env)|[^/]*key\.pem"
    r"|(?:[^/]*[._-])?(?:credentials?|secrets?|token|passwords?|passphrase)(?:\.(?:json|ya?ml|toml|txt|ini))?)(?=/|$)"
)
_LIBRARIES = re.compile(r"/(?:site-packages|node_modules|vendor)/")


def is_credential(path: str) -> bool:
    return find_credential_path(path) is not None


def find_credential_path(path: str) -> str | None:
    """Return the path, or the folder above it, that seems to hold a credential. None if there is none."""
    match = _CREDENTIAL.search(path)
    return path[: match.end()] if match and not _LIBRARIES.search(path) else None
