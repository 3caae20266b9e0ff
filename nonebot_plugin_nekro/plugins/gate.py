"""Checks each call against its grant, and carries it out."""

import asyncio
import reprlib
import time
from collections.abc import Callable
from typing import Any

from nonebot import logger
from pydantic_core import to_jsonable_python

from ..chat.inbox import Inbox
from ..config import Config
from ..errors import Denied, MethodError
from ..sandbox import StopRun
from ..text import shorten
from .grant import Call, Grant
from .methods import CHAT_KEY, SandboxMethod, SandboxMethodType, invoke
from .plugin import Injection
from .registry import Registry
from .results import content_parts

CALLS_PER_RUN = 500
HISTORY_CHARS = 2000
INJECTION_CHARS = 4000
INJECTION_SECONDS = 5

_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 300


class Gate:
    def __init__(
        self, config: Config, registry: Registry, inbox: Inbox, context: Callable[[Grant], object]
    ) -> None:
        """`context` makes the first argument of a plugin's functions."""
        self._config = config
        self._registry = registry
        self._inbox = inbox
        self._context = context

    async def call(self, grant: Grant, name: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
        """Raises `MethodError` into the script, or `StopRun` to end it."""
        if len(grant.calls) >= CALLS_PER_RUN:
            raise Denied(f"One program may make at most {CALLS_PER_RUN} calls.")
        started = time.monotonic()
        shown, failed = "interrupted", True
        try:
            method = self._admit(grant, name)
            result = await self._run(grant, method, args, kwargs)
            shown, failed = _brief.repr(result), False
        except MethodError as error:
            shown = self._config.redact(str(error))
            raise MethodError(shown) from None
        finally:
            written = [
                *map(_brief.repr, args),
                *(f"{k}={_brief.repr(v)}" for k, v in kwargs.items()),
            ]
            took = int((time.monotonic() - started) * 1000)
            arguments, shown = (shorten(text, 600) for text in (", ".join(written), shown))
            grant.calls.append(
                Call(name[:100], arguments, self._config.redact(shown), failed, took)
            )
        if method.method_type.ends_script:
            raise StopRun
        return result

    async def injections(self, grant: Grant) -> list[tuple[str, str]]:
        """Each plugin's addition to the prompt, by name. One that fails or hangs is left out."""
        plugins = self._registry.active(grant.chat.key)
        wanted = [injection for plugin in plugins for injection in plugin.injections]
        if not wanted:
            return []
        texts = await asyncio.gather(*(self._inject(grant, injection) for injection in wanted))
        return [(each.name, text) for each, text in zip(wanted, texts, strict=True) if text]

    def _admit(self, grant: Grant, name: str) -> SandboxMethod:
        method = grant.methods.get(name)
        # The registry is asked again, because a plugin may be disabled while a script runs.
        if (
            grant.expired
            or not method
            or self._registry.methods(grant.chat.key).get(name) is not method
        ):
            raise Denied(f"There is no method {name[:100]!r} here.")
        return method

    async def _run(
        self, grant: Grant, method: SandboxMethod, args: list[Any], kwargs: dict[str, Any]
    ) -> Any:
        bound = method.bind(args, kwargs)
        if CHAT_KEY in bound.arguments and bound.arguments[CHAT_KEY] != grant.chat.key:
            raise Denied(f"Only this chat can be reached: pass _ck, as in {method.usage}")
        try:
            with grant.applied():
                result = await invoke(
                    method.func, self._context(grant), *bound.args, **bound.kwargs
                )
            return await self._settle(grant, method.method_type, result)
        except MethodError:
            raise
        except (Exception, SystemExit) as error:
            logger.error(f"The method {method.call_name} failed: {self._config.trace(error)}")
            raise MethodError(shorten(f"{type(error).__name__}: {error}", 1000)) from None

    async def _settle(self, grant: Grant, kind: SandboxMethodType, result: Any) -> Any:
        if kind is SandboxMethodType.MULTIMODAL_AGENT:
            grant.observation = await content_parts(
                result, grant.chat.settings, self._config.redact
            )
            return None
        result = to_jsonable_python(result, fallback=str, bytes_mode="base64")
        if kind is SandboxMethodType.TOOL:
            return result
        text = self._config.redact("" if result is None else str(result))
        if text:
            await self._inbox.push(grant.chat.key, shorten(text, HISTORY_CHARS))
        if kind is SandboxMethodType.AGENT:
            grant.observation = await content_parts(text, grant.chat.settings, self._config.redact)
        return result

    async def _inject(self, grant: Grant, injection: Injection) -> str:
        try:
            with grant.applied():
                async with asyncio.timeout(INJECTION_SECONDS):
                    text = await invoke(injection.func, self._context(grant))
        except (Exception, SystemExit) as error:
            logger.error(f"The injection {injection.name} failed: {self._config.trace(error)}")
            return ""
        return shorten(self._config.redact(str(text or "").strip()), INJECTION_CHARS)
