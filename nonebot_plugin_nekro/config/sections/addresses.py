"""Addresses of nearby servers, which people copy from other programs' windows."""

import unicodedata
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator


def address(typed: str, schemes: tuple[str, ...], advice: str) -> str:
    """A bare `host:port` gets the first scheme. The error never repeats a password."""
    text = unicodedata.normalize("NFKC", typed).replace("。", ".")
    url = text if "://" in text else f"{schemes[0]}://{text}"
    try:
        parts = urlsplit(url)
        sound = parts.scheme in schemes and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if not sound or (url != text and not parts.port):
        raise ValueError(advice)
    return url


def _socket_address(value: str) -> str:
    advice = "it must be an address that starts with ws:// or wss://"
    return value and address(value, ("ws", "wss"), advice)


SocketAddress = Annotated[str, AfterValidator(_socket_address)]
