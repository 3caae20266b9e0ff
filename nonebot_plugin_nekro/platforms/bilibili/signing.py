"""Request signatures: HMAC for the open platform, WBI for the web route."""

import hashlib
import hmac
import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from urllib.parse import quote, urlencode

_WBI_ORDER = (
    *(46, 47, 18, 2, 53, 8, 23, 32, 15, 50, 10, 31, 58, 3, 45, 35),
    *(27, 43, 5, 49, 33, 9, 42, 19, 29, 28, 14, 39, 12, 38, 41, 13),
)


def open_headers(body: bytes, key: str, secret: str, nonce: str, now: int) -> dict[str, str]:
    signed = {
        "x-bili-accesskeyid": key,
        "x-bili-content-md5": hashlib.md5(body, usedforsecurity=False).hexdigest(),
        "x-bili-signature-method": "HMAC-SHA256",
        "x-bili-signature-nonce": nonce,
        "x-bili-signature-version": "1.0",
        "x-bili-timestamp": str(now),
    }
    lines = "\n".join(f"{name}:{value}" for name, value in signed.items())
    return signed | {
        "Authorization": hmac.new(secret.encode(), lines.encode(), "sha256").hexdigest(),
        "Content-Type": "application/json",
        "Accept": "application/json",
    }


def wbi_key(image_url: str, sub_url: str) -> str:
    stems = PurePosixPath(image_url).stem + PurePosixPath(sub_url).stem
    return "".join(stems[index] for index in _WBI_ORDER)


def wbi_query(parameters: Mapping[str, object], key: str, now: int) -> str:
    values = {name: re.sub(r"[!'()*]", "", str(value)) for name, value in parameters.items()}
    query = urlencode(sorted((values | {"wts": str(now)}).items()), quote_via=quote)
    return f"{query}&w_rid={hashlib.md5((query + key).encode(), usedforsecurity=False).hexdigest()}"
