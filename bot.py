"""A complete bot: NoneBot, the OneBot v11 adapter and the agent. `scripts/start` runs it."""

import nonebot
from nonebot.adapters.onebot.v11 import Adapter

from nonebot_plugin_nekro.cli.host import init_nonebot

init_nonebot()
nonebot.get_driver().register_adapter(Adapter)
if nonebot.load_plugin("nonebot_plugin_nekro") is None:
    raise SystemExit("The agent could not be loaded. The log above says why.")

if __name__ == "__main__":
    nonebot.run()
