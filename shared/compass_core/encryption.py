"""Encrypts what must be read again, and so cannot be hashed, but has no place in a dump."""

import os
from collections.abc import Iterable
from contextlib import suppress

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from pydantic import SecretStr

from compass_core.errors import FailedPrecondition

_NONCE_BYTES = 12


def new_key() -> str:
    return AESGCM.generate_key(256).hex()


class Keyring:
    """The first key encrypts, and any decrypts. A value opens only under the `label` that it was
    encrypted with, so it cannot be copied to another row."""

    def __init__(self, keys: Iterable[SecretStr]) -> None:
        self._ciphers = [AESGCM(bytes.fromhex(key.get_secret_value())) for key in keys]

    def require_key(self) -> None:
        if not self._ciphers:
            raise FailedPrecondition(
                "Webhooks are stored encrypted, and this deployment has no key for that. Have its "
                "operator give the API nodes and wakers COMPASS_ENCRYPTION_KEYS, with a key from "
                "`openssl rand -hex 32`."
            )

    def encrypt(self, plain: bytes, label: str) -> bytes:
        self.require_key()
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._ciphers[0].encrypt(nonce, plain, label.encode())

    def decrypt(self, encrypted: bytes, label: str) -> bytes | None:
        """None if no key fits, or the value is damaged."""
        return _decrypt(self._ciphers, encrypted, label)

    def is_under_first_key(self, encrypted: bytes, label: str) -> bool:
        return _decrypt(self._ciphers[:1], encrypted, label) is not None


def _decrypt(ciphers: Iterable[AESGCM], encrypted: bytes, label: str) -> bytes | None:
    for cipher in ciphers:
        with suppress(InvalidTag, ValueError):
            return cipher.decrypt(
                encrypted[:_NONCE_BYTES], encrypted[_NONCE_BYTES:], label.encode()
            )
    return None
