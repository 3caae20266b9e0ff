from typing import TYPE_CHECKING

from .. import builtin
from .part import Part

if TYPE_CHECKING:
    from .core import App


class PluginsPart(Part):
    topic = "plugins"

    def __init__(self, app: "App") -> None:
        super().__init__(app)
        for plugin in builtin.plugins():
            app.registry.add(plugin)
