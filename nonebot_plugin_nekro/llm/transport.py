"""Requests through the openai SDK. Importing this is slow, so `Models` does it in a thread."""

import json
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import cache, lru_cache
from typing import Any

import httpx2
import openai

from ..config import Endpoint
from ..text import storable
from .faults import Fault, Kind, Silence, diagnose
from .media import Upload

CONNECT_SECONDS = 10
KEEP_ALIVE_SECONDS = 50
MAX_CLIENTS = 64
MAX_ERROR_BYTES = 16_384
# A provider that asks for a longer pause than this is not worth a quick retry.
MAX_RETRY_AFTER_SECONDS = 1

_tls_context = cache(httpx2.create_ssl_context)


class _Client(openai.AsyncOpenAI):
    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        # The SDK would add what OPENAI_* variables hold, which is meant for some other program.
        return {
            "Accept": "application/json",
            "Content-Type": "application/json",
            "User-Agent": self.user_agent,
        }


class Transport:
    """One pool of connections for every endpoint."""

    def __init__(self) -> None:
        self._http = httpx2.AsyncClient(
            verify=_tls_context(),
            limits=httpx2.Limits(
                max_connections=256,
                max_keepalive_connections=32,
                keepalive_expiry=KEEP_ALIVE_SECONDS,
            ),
            # A proxy from the environment is for the internet, not for a model on this machine.
            mounts={"all://localhost": None, "all://127.0.0.1": None, "all://[::1]": None},
            event_hooks={"response": [_raise_for_status]},
        )
        self._client = lru_cache(MAX_CLIENTS)(self._new_client)

    async def close(self) -> None:
        await self._http.aclose()

    def post(
        self, endpoint: Endpoint, path: str, body: dict[str, Any], idle: float | None
    ) -> AbstractAsyncContextManager[AsyncIterator[bytes]]:
        """The response's bytes as they arrive. Every failure is a `Fault`.

        The SDK's typed calls cost more than the request itself, and hide how a stream ended.
        """
        return self._send(endpoint, path, idle, {}, content=_encode(body))

    def upload(
        self, endpoint: Endpoint, path: str, fields: dict[str, Any], files: Sequence[Upload]
    ) -> AbstractAsyncContextManager[AsyncIterator[bytes]]:
        """As `post`, for a form with files."""
        headers = {"Content-Type": "multipart/form-data"}
        fields = json.loads(_encode(fields))
        return self._send(endpoint, path, None, headers, body=fields, files=files)

    @asynccontextmanager
    async def _send(
        self,
        endpoint: Endpoint,
        path: str,
        idle: float | None,
        headers: dict[str, str],
        **payload: Any,
    ) -> AsyncIterator[AsyncIterator[bytes]]:
        timeout = httpx2.Timeout(None, connect=CONNECT_SECONDS, read=idle)
        try:
            client = self._client(endpoint.base_url, endpoint.api_key.get_secret_value())
            response = await client.post(
                path,
                cast_to=httpx2.Response,
                options={"timeout": timeout, "headers": headers},
                stream=True,
                stream_cls=openai.AsyncStream[Any],
                **payload,
            )
            assert isinstance(response, httpx2.Response)
            try:
                yield response.aiter_bytes()
            finally:
                await response.aclose()
        except openai.APIConnectionError as error:
            raise _network_fault(error.__cause__ or error) from None
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
            raise _network_fault(error) from None

    def _new_client(self, base_url: str, key: str) -> _Client:
        # The SDK insists on a key, even for a server that takes none.
        return _Client(
            base_url=base_url, api_key=key or "none", http_client=self._http, max_retries=0
        )


def _encode(body: dict[str, Any]) -> bytes:
    text = json.dumps(body, ensure_ascii=False, separators=(",", ":"))
    try:
        return text.encode()
    except UnicodeEncodeError:
        return storable(text).encode()


async def _raise_for_status(response: httpx2.Response) -> None:
    """Before the SDK sees it, which would read an error of any length."""
    if response.is_success:
        return
    body = b""
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MAX_ERROR_BYTES:
            break
    said = response.headers.get("location") or body[:MAX_ERROR_BYTES].decode("utf-8", "replace")
    fault = diagnose(response.status_code, said)
    pause = response.headers.get("retry-after", "")
    if (
        fault.kind is Kind.TRANSIENT
        and pause.isdecimal()
        and float(pause) > MAX_RETRY_AFTER_SECONDS
    ):
        fault.kind = Kind.LASTING
    raise fault


def _network_fault(error: BaseException) -> Fault:
    said = f"{type(error).__name__} {error}"
    if isinstance(error, httpx2.ReadTimeout):
        return Silence(Kind.LASTING, "fell silent for longer than NEKRO_MODEL_IDLE_TIMEOUT")
    if isinstance(error, httpx2.RemoteProtocolError | httpx2.ReadError):
        return Fault(Kind.TRANSIENT, "broke off its answer", said)
    kind = Kind.LASTING if isinstance(error, httpx2.ConnectTimeout) else Kind.TRANSIENT
    return Fault(kind, "cannot be reached: check its base URL, the network and any proxy", said)
