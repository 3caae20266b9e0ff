"""`/nekro mcp`: the servers that a chat can use, and the owner's say over them."""

from dataclasses import dataclass

from ..chat.events import Role
from ..config import Config
from ..config.sections.mcp import LEVELS
from ..errors import Refused
from ..mcp.service import Mcp, Status
from ..storage import StoredSettings
from ..storage.models.settings import SettingRow
from ..text import Phrase
from .dispatch import Request, Verb, lines

STATES = {
    "connecting": Phrase("connecting", "连接中"),
    "ready": Phrase("ready", "就绪"),
    "failed": Phrase("down", "不可用"),
    "disabled": Phrase("disabled", "已停用"),
}
USAGE = Phrase(
    f"Write /nekro mcp NAME {'|'.join(LEVELS)}|default|restart. NAME is a server or server__tool.",
    f"用法：/nekro mcp 名称 {'|'.join(LEVELS)}|default|restart。名称为服务器或 服务器__工具。",
)
UNKNOWN = Phrase("No server or tool has that name.", "没有这个名称的服务器或工具。")


@dataclass(frozen=True)
class McpCommands:
    mcp: Mcp
    config: Config
    stored: StoredSettings

    def verbs(self) -> list[Verb]:
        about = Phrase("the MCP servers here", "查看本会话的 MCP 服务器")
        return [Verb(Phrase("mcp", "mcp"), about, self._run)]

    async def _run(self, request: Request) -> Phrase:
        self.mcp.begin()
        servers = self.mcp.status(request.chat.key)
        if not request.argument.strip():
            return self._list(request, servers)
        request.require(Role.OWNER)
        *words, level = request.argument.replace("=", " ").split() or [""]
        name, level = " ".join(words), level.lower()
        if not name or level not in (*LEVELS, "default", "restart"):
            raise Refused(*USAGE)
        if level != "restart":
            return await self._rule(request.chat.key, servers, name, level)
        for each in servers:
            if name in (each.name, each.prefix) and self.mcp.restart(each.name, each.set):
                return Phrase(f"Restarting {each.name}.", f"正在重启 {each.name}。")
        raise Refused(*UNKNOWN)

    def _list(self, request: Request, servers: list[Status]) -> Phrase:
        owner = request.role >= Role.OWNER
        # Errors never reach a group.
        confidential = owner and request.chat.address.private
        told = []
        for each in servers:
            count = sum(bool(self.mcp.access(tool, request.chat.key)) for tool in each.tools)
            if count or owner:
                state, why = STATES[each.state], f" {each.problem}" if confidential else ""
                told.append(
                    Phrase(
                        f"{each.name}: {state.en}, {count} tools.{why}".rstrip(),
                        f"{each.name}：{state.zh}，{count} 个工具。{why}".rstrip(),
                    )
                )
        if confidential and (problem := self.mcp.source.problem):
            told.append(Phrase(problem, f"配置有误：{problem}"))
        return lines(told or [Phrase("No MCP tools here.", "这里没有可用的 MCP 工具。")])

    async def _rule(self, key: str, servers: list[Status], name: str, level: str) -> Phrase:
        if level != "default" and not any(each.is_meant(name) for each in servers):
            raise Refused(*UNKNOWN)
        row = await SettingRow.get_or_none(scope=key, name="mcp_access")
        rules = self.config.check("mcp_access", row.value[0], key) if row else ()
        kept = [rule for rule in rules if rule.partition("=")[0].lower() != name.lower()]
        added = [] if level == "default" else [f"{name}={level}"]
        await self.stored.set("mcp_access", [*kept, *added], key)
        return Phrase(f"In this chat, {name} is now: {level}.", f"本会话中 {name} 已设为 {level}。")
