"""The loaded plugins, and what they offer to a chat."""

from ..errors import PluginError
from .methods import SandboxMethod
from .plugin import NekroPlugin


class Registry:
    def __init__(self) -> None:
        self.plugins: dict[str, NekroPlugin] = {}

    def add(self, plugin: NekroPlugin) -> None:
        if plugin.key in self.plugins:
            raise PluginError(f"A plugin with the key {plugin.key} is already loaded.")
        for other in self.plugins.values():
            if clash := sorted(other.methods.keys() & plugin.methods.keys()):
                raise PluginError(f"{plugin.key} and {other.key} both have a method {clash[0]}.")
        self.plugins[plugin.key] = plugin

    def active(self, chat_key: str) -> list[NekroPlugin]:
        platform = chat_key.partition("-")[0]
        return [
            plugin
            for plugin in self.plugins.values()
            if plugin.is_enabled and platform in (plugin.support_adapter or [platform])
        ]

    def methods(self, chat_key: str) -> dict[str, SandboxMethod]:
        plugins = self.active(chat_key)
        return {name: method for plugin in plugins for name, method in plugin.methods.items()}
