"""Keys, invites and sign-in codes: random, stored hashed, shown once."""

import hashlib
import re
import secrets

KEY_PREFIX = "cmp_"
INVITE_PREFIX = "cmpinv_"
SIGN_IN_PREFIX = "cmpsign_"

_SHOWN_DIGITS = 6
# Also one that was cut short, as a long quotation is.
_SECRET = re.compile(
    rf"(?:{KEY_PREFIX}|{INVITE_PREFIX}|{SIGN_IN_PREFIX})[0-9a-f]{{16,}}", re.IGNORECASE
)


def new_secret(prefix: str) -> str:
    return prefix + secrets.token_hex(24)


def beginning(secret: str) -> str:
    """Enough to recognise it, and not to use it."""
    return secret[: secret.index("_") + 1 + _SHOWN_DIGITS]


def redacted(text: str) -> str:
    return _SECRET.sub(lambda found: f"{beginning(found[0])}...", text)


def hash_secret(secret: str) -> bytes:
    # 192 random bits cannot be guessed, so a slow or salted hash would add nothing.
    return hashlib.sha256(secret.strip().encode()).digest()
