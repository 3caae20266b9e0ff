"""What a plugin declares about itself."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from nonebot import logger

from ..errors import PluginError
from .methods import SandboxMethod, SandboxMethodType

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Injection:
    name: str
    description: str
    func: Callable[..., Any]


class NekroPlugin:
    """A plugin module has one of these, named `plugin`. Decorators return their target."""

    def __init__(
        self,
        name: str,
        module_name: str,
        description: str,
        version: str,
        author: str,
        url: str,
        support_adapter: Sequence[str] | None = None,
        is_builtin: bool = False,
        is_package: bool = False,
        i18n_name: dict[str, str] | None = None,
        i18n_description: dict[str, str] | None = None,
        allow_sleep: bool | None = None,
        sleep_brief: str = "",
        webui_path: str | None = None,
    ) -> None:
        self.name = name
        self.module_name = module_name
        self.description = description
        self.version = version
        self.author = author
        self.url = url
        self.support_adapter = list(support_adapter or ())
        self.is_builtin = is_builtin
        self.is_package = is_package
        self.i18n_name = i18n_name
        self.i18n_description = i18n_description
        self.allow_sleep = allow_sleep
        self.sleep_brief = sleep_brief
        self.webui_path = webui_path
        self.key = f"{author}.{module_name}"
        self.logger = logger.bind(plugin=self.key)
        self.is_enabled = True
        self.methods: dict[str, SandboxMethod] = {}
        self.injections: list[Injection] = []

    def mount_sandbox_method(
        self, method_type: SandboxMethodType, name: str, description: str = ""
    ) -> Callable[[F], F]:
        """Offer `func(ctx, ...)` to scripts, under its own name. `name` is a label for people."""

        def mount(func: F) -> F:
            method = SandboxMethod(method_type, name, description, func)
            if method.call_name in self.methods:
                raise PluginError(f"{self.key} has two methods named {method.call_name}.")
            self.methods[method.call_name] = method
            return func

        return mount

    def mount_prompt_inject_method(self, name: str, description: str = "") -> Callable[[F], F]:
        """Add what `func(ctx)` returns to each turn's prompt. It is never stored in the history."""

        def mount(func: F) -> F:
            self.injections.append(Injection(name, description, func))
            return func

        return mount
