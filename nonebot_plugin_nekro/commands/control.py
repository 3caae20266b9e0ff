"""Switching the agent on and off, and keeping people out."""

import re
from dataclasses import dataclass
from functools import partial

from ..agent.scheduler import Scheduler
from ..chat.events import MENTION, Role
from ..config import Config
from ..config.sections.chats import ChatMode
from ..errors import Refused
from ..storage import StoredSettings
from ..text import Phrase
from .dispatch import Request, Verb

MODES: dict[ChatMode, Phrase] = {
    "off": Phrase("I am off here, and keep nothing that is said.", "已关闭，不再保存任何消息。"),
    "observe": Phrase("I am observing: I read, but do not answer.", "旁听中：只记录，不回答。"),
    "active": Phrase("I am on here.", "已开启。"),
}
MAX_BLOCKED = 1000


@dataclass(frozen=True)
class Control:
    config: Config
    stored: StoredSettings
    scheduler: Scheduler

    def verbs(self) -> list[Verb]:
        admin = partial(Verb, role=Role.ADMIN)
        return [
            admin(
                Phrase("on", "开启"),
                Phrase("answer here", "在这里回答"),
                partial(self._mode, "active"),
            ),
            admin(
                Phrase("observe", "旁听"),
                Phrase("read, but do not answer", "只记录，不回答"),
                partial(self._mode, "observe"),
            ),
            admin(
                Phrase("off", "关闭"),
                Phrase("neither read nor answer", "不记录也不回答"),
                partial(self._mode, "off"),
            ),
            admin(
                Phrase("reset", "重置"), Phrase("start a fresh context", "清空上下文"), self._reset
            ),
            Verb(
                Phrase("stop", "停止"),
                Phrase("end the turn you asked for", "停止你发起的回合"),
                self._stop,
            ),
            admin(
                Phrase("block", "屏蔽"),
                Phrase("ignore @someone or an id here", "在这里屏蔽 @某人 或 ID"),
                partial(self._block, True),
            ),
            admin(
                Phrase("unblock", "解除屏蔽"),
                Phrase("undo that", "解除屏蔽"),
                partial(self._block, False),
            ),
        ]

    async def _mode(self, mode: ChatMode, request: Request) -> Phrase:
        # Anyone can be the admin of a group they made, so they cannot exceed the owner's choice.
        default = self.config.of(request.chat.address.platform).chat_mode
        order, ceiling = list(MODES), request.chat.settings.chat_mode_ceiling or default
        if request.role >= Role.OWNER:
            await self.stored.set("chat_mode_ceiling", mode, request.chat.key)
        elif order.index(mode) > order.index(ceiling):
            request.require(Role.OWNER)
        await self.stored.set("chat_mode", mode, request.chat.key)
        if mode != "active":
            self.scheduler.stop(request.chat)
        return MODES[mode]

    async def _reset(self, request: Request) -> Phrase:
        self.scheduler.stop(request.chat)
        request.chat.reset()
        return Phrase("The context is cleared.", "上下文已清空。")

    async def _stop(self, request: Request) -> Phrase:
        askers = self.scheduler.askers(request.chat)
        if not askers:
            return Phrase("Nothing is running.", "当前没有进行中的回合。")
        if askers != {request.event.sender.id}:
            request.require(Role.ADMIN)
        self.scheduler.stop(request.chat)
        return Phrase("Stopped.", "已停止。")

    async def _block(self, block: bool, request: Request) -> Phrase:
        address = request.chat.address
        words = re.findall(r"[^\s,，]+", MENTION.sub(r" \1 ", request.argument))
        people = set(words) - {address.account}
        # A name that was typed or pasted, not picked, is no mention and names nobody.
        named = any(word.startswith("@") or not word.isascii() for word in people)
        if not people or named or address.private:
            raise Refused(
                "In a group, mention someone or give their id.", "请在群里 @ 对方或给出 ID。"
            )
        if not people.isdisjoint(self.config.of(address.platform).blocked_users):
            raise Refused("The owner has blocked them everywhere.", "此人已被主人全局屏蔽。")
        blocked = set(request.chat.settings.blocked_users)
        blocked -= set(self.config.of(address.platform).blocked_users)
        blocked = blocked | people if block else blocked - people
        if len(blocked) > MAX_BLOCKED:
            raise Refused(
                f"At most {MAX_BLOCKED} people can be blocked.", f"最多屏蔽 {MAX_BLOCKED} 人。"
            )
        await self.stored.set("blocked_users", sorted(blocked), request.chat.key)
        return Phrase("Blocked.", "已屏蔽。") if block else Phrase("Unblocked.", "已解除屏蔽。")
