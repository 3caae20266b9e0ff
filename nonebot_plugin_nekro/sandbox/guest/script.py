"""The forked process that runs one script. Nothing here is trusted once the script starts."""

import atexit
import gc
import importlib
import json
import linecache
import os
import site
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import Any

from . import wire
from .wire import Kind


class MethodError(Exception):
    """A method refused or failed, and says what to do differently."""

    __module__ = "builtins"


class Host:
    """The script's end of the channel."""

    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel
        self._decoder = wire.Decoder()
        self._lock = threading.Lock()
        self._pid = os.getpid()

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        if os.getpid() != self._pid:
            raise RuntimeError(f"Call {name}() from the script's main process or its threads.")
        request = wire.frame(Kind.CALL, wire.encode_call(name, args, kwargs))
        with self._lock:
            self._channel.sendall(request)
            while not (received := next(iter(self._decoder), None)):
                self._decoder.feed(self._channel.recv(1 << 16))
        answer = json.loads(received[1])
        if "error" in answer:
            raise MethodError(answer["error"])
        return answer["value"]

    def stub(self, name: str) -> Callable[..., Any]:
        def method(*args: Any, **kwargs: Any) -> Any:
            return self.call(name, *args, **kwargs)

        method.__name__ = method.__qualname__ = name
        return method

    def dynamic_importer(
        self, spec: str, import_name: str | None = None, timeout: float = 300
    ) -> ModuleType:
        if str(spec).partition(".")[0] in {*sys.stdlib_module_names, "PIL"}:
            return importlib.import_module(import_name or spec)
        folder, module = self.call(wire.IMPORTER, spec, timeout)
        if folder and (path := f"{wire.PACKAGES}/{folder}") not in sys.path:
            # After the kit, so that there is only ever one Pillow.
            place = sys.path.index(wire.KIT) + 1
            sys.path.insert(place, path)
            os.environ["PYTHONPATH"] = ":".join(sys.path[place - 1 :])
        return importlib.import_module(import_name or module)

    def report(self, error: str) -> None:
        if os.getpid() == self._pid:
            with self._lock:
                self._channel.sendall(wire.frame(Kind.ERROR, error.encode(errors="replace")))


def execute(request: dict[str, Any], channel: socket.socket) -> int:
    """Run the script and give the process's exit code."""
    os.environ["TZ"] = request["zone"]
    time.tzset()
    site.setquit()
    host = Host(channel)
    main = sys.modules["__main__"] = ModuleType("__main__")
    names = vars(main)
    names |= {name: host.stub(name) for name in request["functions"]}
    names |= {"MethodError": MethodError, wire.IMPORTER: host.dynamic_importer}
    names |= request["variables"]
    code = request["code"]
    sys.argv = [wire.SCRIPT]
    linecache.cache[wire.SCRIPT] = (len(code), None, code.splitlines(True), wire.SCRIPT)
    try:
        _evaluate(code, names)
        status = 0
    except MemoryError:
        return wire.EXIT_MEMORY
    except BaseException as error:
        host.report(_describe(code, error))
        status = 1
    _wind_down(names)
    return status


def _evaluate(code: str, names: dict[str, Any]) -> None:
    try:
        exec(compile(code, wire.SCRIPT, "exec"), names)
    except SystemExit as error:
        if error.code not in (None, 0):
            raise
    # As the interpreter does at exit: wait for threads and executors.
    threading._shutdown()  # type: ignore[attr-defined]


def _describe(code: str, error: BaseException) -> str:
    frames = [
        (number or 1, frame.f_code.co_name)
        for frame, number in traceback.walk_tb(error.__traceback__)
        if frame.f_code.co_filename == wire.SCRIPT
    ]
    exception = "".join(traceback.format_exception_only(error))[:100_000]
    return wire.describe_error(code, frames, exception)


def _wind_down(names: dict[str, Any]) -> None:
    """The process ends with os._exit, which would lose what unclosed files still buffer."""
    atexit._run_exitfuncs()
    names.clear()
    gc.collect()
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()
