"""`/nekro workspace`. The `nekro` command answers in the same words."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from ..chat.events import Role
from ..errors import Refused
from ..llm import Ledger
from ..text import Phrase, storable
from ..workspaces import Workspace, Workspaces
from ..workspaces.contents import Contents
from .dispatch import Request, Verb, lines

SHOWN = 30
DONE = Phrase("Done.", "已完成。")
STATES = {"active": "使用中", "idle": "闲置", "archived": "已归档"}
WORDS = {
    **{"文件": "files", "列表": "list", "绑定": "bind", "解绑": "unbind", "指令": "instructions"},
    **{"变量": "variable", "配额": "quota", "授权": "grant", "撤销": "revoke", "归档": "archive"},
    **{"恢复": "restore", "删除": "delete"},
}
USAGE = Phrase(
    "/nekro workspace [files]\nFor the owner: list, bind NAME, unbind, instructions TEXT|clear, "
    "variable NAME [VALUE], quota disk|tasks|tokens NUMBER|default, grant NAME [PATH], "
    "revoke NAME, archive NAME, restore NAME, delete NAME\n"
    "Secrets, MCP servers and export: the console, or `nekro workspace`.",
    "/nekro 工作区 [文件]\n主人可用：列表、绑定 名称、解绑、指令 内容|清除、变量 名称 [值]、"
    "配额 disk|tasks|tokens 数值|默认、授权 名称 [路径]、撤销 名称、"
    "归档 名称、恢复 名称、删除 名称\n"
    "密钥、MCP 服务器和导出请使用控制台或 `nekro workspace`。",
)


@dataclass(frozen=True)
class WorkspaceCommands:
    workspaces: Workspaces
    contents: Contents
    ledger: Ledger

    def verbs(self) -> list[Verb]:
        about = Phrase("this chat's workspace, or `bind NAME`", "查看工作区，或“绑定 名称”")
        return [Verb(Phrase("workspace", "工作区"), about, self._run)]

    async def describe(self, space: Workspace) -> Phrase:
        """Holds no secret, and names no other chat."""
        spaces, found = self.workspaces, await self.contents.listing(space)
        chats, state = spaces.chats(space), spaces.state(space)
        size = f"{sum(entry.size for entry in found) / 2**20:.1f}/{spaces.quota(space.key, 'disk')}"
        spent = sum(self.ledger.today(key).total for key in chats)
        tokens = f"{spent:,}" + (f"/{n:,}" if (n := spaces.quota(space.key, "tokens")) else "")
        tasks, variables = spaces.quota(space.key, "tasks"), ", ".join(space.variables) or "-"
        head = Phrase(
            f"Workspace {space.name}: {state}, {len(chats)} chats",
            f"工作区 {space.name}：{STATES[state]}，{len(chats)} 个会话",
        )
        body = Phrase(
            f"{len(found)} files, {size} MB; {tasks} tasks at once; {tokens} tokens today\n"
            f"Variables: {variables}; secrets: {len(space.secrets)}",
            f"{len(found)} 个文件，{size} MB；可同时运行 {tasks} 个任务；今日 {tokens} token\n"
            f"变量：{variables}；密钥：{len(space.secrets)} 个",
        )
        own = Phrase("The chat's own workspace", "本会话的私有工作区")
        return lines([own if space.private else head, body])

    def overview(self) -> Phrase:
        spaces, told = self.workspaces, []
        for space in spaces.stored():
            state, count = spaces.state(space), len(spaces.chats(space))
            if not space.private:
                told.append(
                    Phrase(
                        f"{space.name}: {state}, {count} chats",
                        f"{space.name}：{STATES[state]}，{count} 个会话",
                    )
                )
        return lines(told or [Phrase("There is no named workspace.", "还没有命名的工作区。")])

    async def bind(self, chat_key: str, name: str) -> Phrase:
        before = self.workspaces.of(chat_key)
        space = await self.workspaces.bind(chat_key, name)
        if space.key == before.key:
            return Phrase(f"Already bound to {space.name}.", f"已经绑定了 {space.name}。")
        others = len(self.workspaces.chats(space)) - 1
        seen, left = [len(await self.contents.listing(each)) for each in (space, before)]
        back = (
            Phrase("after /nekro workspace unbind", "解绑")
            if before.private
            else Phrase(f"on binding {before.name} again", f"重新绑定 {before.name} ")
        )
        return Phrase(
            f"Bound to the workspace {space.name}, with {others} other chats and {seen} files. "
            "Its chats share files and knowledge, and can recall each other's history and "
            f"memories, earlier ones too. The {left} files that this chat had are kept, and come "
            f"back {back.en}.",
            f"已绑定工作区 {space.name}，其中有 {others} 个其他会话、{seen} 个文件。"
            "同一工作区的会话共享文件和知识库，并能回忆彼此的聊天记录和记忆（包括以前的）。"
            f"本会话原有的 {left} 个文件仍然保留，{back.zh}后恢复可见。",
        )

    async def unbind(self, chat_key: str) -> Phrase:
        space = await self.workspaces.unbind(chat_key)
        own = len(await self.contents.listing(self.workspaces.of(chat_key)))
        return Phrase(
            f"Left the workspace {space.name}, which keeps its files. This chat sees its own {own} "
            "files again, and no longer shares history, memories or knowledge with the others.",
            f"已离开工作区 {space.name}，其中的文件不受影响。本会话恢复使用自己的 {own} 个文件，"
            "不再与其他会话共享聊天记录、记忆和知识库。",
        )

    async def _run(self, request: Request) -> Phrase:
        word, rest = _split(request.argument)
        word, space = WORDS.get(word, word.lower()), self.workspaces.of(request.chat.key)
        if not word:
            return await self.describe(space)
        if word == "files":
            return await self._files(space)
        if word not in WORDS.values():
            raise Refused(*USAGE)
        request.require(Role.OWNER)
        if not rest and word not in ("list", "unbind"):
            raise Refused(*USAGE)
        if word == "list":
            return self.overview()
        if word == "bind":
            return await self.bind(request.chat.key, rest)
        if word == "unbind":
            return await self.unbind(request.chat.key)
        return await self._change(space, word, rest)

    async def _change(self, here: Workspace, word: str, rest: str) -> Phrase:
        spaces, (name, value) = self.workspaces, _split(rest)
        if word == "instructions":
            await spaces.set_instructions(here, "" if rest.lower() in ("clear", "清除") else rest)
        elif word == "variable":
            await spaces.set_variable(here, name, value or None)
        elif word == "quota":
            await spaces.set_quota(here, name.lower(), quota_of(value))
        else:
            return await self._settle(here, word, await spaces.find(name), value)
        return DONE

    async def _settle(self, here: Workspace, word: str, other: Workspace, rest: str) -> Phrase:
        spaces = self.workspaces
        if word == "delete" and rest.lower() not in ("confirm", "确认"):
            return Phrase(
                f"This deletes the files, secrets and flows of {other.name} for good. To go on: "
                f"/nekro workspace delete {other.name} confirm",
                f"这将永久删除 {other.name} 的文件、密钥和任务流。如需继续："
                f"/nekro 工作区 删除 {other.name} 确认",
            )
        actions: dict[str, Callable[[], Awaitable[None]]] = {
            "grant": lambda: spaces.grant(here, other, rest),
            "revoke": lambda: spaces.revoke(here, other),
            "archive": lambda: spaces.archive(other),
            "restore": lambda: spaces.restore(other),
            "delete": lambda: spaces.delete(other),
        }
        await actions[word]()
        if word == "grant":
            return Phrase(
                f"{other.name} may now copy {rest or 'any file'} from this workspace.",
                f"{other.name} 现在可以从本工作区复制{rest or '任何文件'}。",
            )
        return DONE

    async def _files(self, space: Workspace) -> Phrase:
        found = await self.contents.listing(space)
        if not found:
            return Phrase("There are no files.", "没有文件。")
        shown = [f"{' '.join(e.path.split())[:100]} ({e.size:,} B)" for e in found[:SHOWN]]
        text = storable("\n".join(shown + ["…"] * (len(found) > SHOWN)))
        return Phrase(f"{len(found)} files:\n{text}", f"{len(found)} 个文件：\n{text}")


def quota_of(typed: str) -> int | None:
    if typed.lower() in ("default", "默认"):
        return None
    if not re.fullmatch(r"\d{1,13}|\d{1,3}(,\d{3}){1,4}", typed):
        raise Refused("Give a whole number, or `default`.", "请填写整数，或“默认”。")
    return int(typed.replace(",", ""))


def _split(text: str) -> tuple[str, str]:
    first, *rest = re.split(r"\s*[=＝]\s*|\s+", text.strip(), maxsplit=1)
    return first, "".join(rest)
