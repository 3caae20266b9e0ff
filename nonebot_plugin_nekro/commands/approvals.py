"""Answering a call that waits for approval."""

from dataclasses import dataclass
from functools import partial

from ..chat.events import Role
from ..errors import Refused
from ..plugins.approvals import Approvals
from ..text import Phrase
from .dispatch import NEEDS, Request, Verb

NO_SUCH = Phrase("No call is waiting under that code.", "没有等待批准的调用使用这个代码。")


@dataclass(frozen=True)
class Approving:
    approvals: Approvals

    def verbs(self) -> list[Verb]:
        return [
            Verb(
                Phrase("approve", "批准"),
                Phrase("let the call with this code go ahead", "批准对应代码的调用"),
                partial(self._decide, True),
                Role.ADMIN,
            ),
            Verb(
                Phrase("deny", "拒绝"),
                Phrase("refuse that call", "拒绝对应代码的调用"),
                partial(self._decide, False),
            ),
        ]

    async def _decide(self, approved: bool, request: Request) -> Phrase:
        sender = request.event.sender
        approval = self.approvals.pending.get(request.argument.strip().upper())
        if not approval or (approval.chat_key != request.chat.key and sender.role < Role.OWNER):
            raise Refused(*NO_SUCH)
        # The sender's own role: running one's private chat is not enough.
        if approved and sender.role < approval.role:
            raise Refused(*NEEDS[approval.role])
        if sender.role < Role.ADMIN and sender.id != approval.asker.id:
            raise Refused(*NEEDS[Role.ADMIN])
        self.approvals.decide(approval.code, approved)
        return Phrase("Approved.", "已批准。") if approved else Phrase("Denied.", "已拒绝。")
