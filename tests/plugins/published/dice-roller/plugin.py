"""In the style of a plugin published for Nekro Agent: config and folder at import time."""

from nekro_agent.api import core, i18n
from nekro_agent.services.plugin.base import ConfigBase, ExtraField, NekroPlugin
from pydantic import Field

plugin = NekroPlugin(
    name="骰子",
    module_name="dice",
    description="掷骰子",
    version="0.2.0",
    author="tests",
    url="",
    i18n_name=i18n.i18n_text(zh_CN="骰子", en_US="Dice"),
)


@plugin.mount_config()
class DiceConfig(ConfigBase):
    """骰子配置"""

    SIDES: int = Field(default=6, title="面数", ge=2)
    MODEL: str = Field(default="default", json_schema_extra={"ref_model_groups": True})
    API_KEY: str = Field(default="", json_schema_extra=ExtraField(is_secret=True).model_dump())


config: DiceConfig = plugin.get_config(DiceConfig)
SIDES_AT_IMPORT = config.SIDES
LOG = plugin.get_plugin_path() / "log.txt"
core.logger.success("骰子已加载")
