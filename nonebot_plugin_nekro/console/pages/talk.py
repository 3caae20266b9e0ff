"""The web chat."""

from itertools import groupby
from typing import Annotated

from fastapi import APIRouter, File, Form, Request, UploadFile
from fastapi.responses import Response
from pydantic import BaseModel

from ...agent.records import UNFINISHED
from ...chat.inbox import MAX_ATTACHMENTS
from ...storage.models.turns import TurnRow
from ...text import Phrase
from ..common import NEWEST, PAGE, Number
from ..messages import Message, history
from ..rendering import page
from ..web import Agent, Link, Problem, language_of
from ..webchat import MEMBERS, MemberId, Room, key_of

LINKS = [Link("watch", 20, "talk", Phrase("Web chat", "网页聊天"), "chat")]

api, pages = APIRouter(), APIRouter()


class Program(BaseModel):
    code: str
    output: str
    error: str


class Exchange(BaseModel):
    """Messages in a row that belong to one turn, or to none."""

    turn: int | None
    messages: list[Message]
    programs: list[Program]


class Conversation(BaseModel):
    chat: str
    exchanges: list[Exchange]
    busy: bool
    earlier: int | None
    """Pass it as `before` for earlier messages."""


@api.get("/talk/{room}")
async def read_web_chat(
    request: Request, agent: Agent, room: Room, before: Number = NEWEST
) -> Conversation:
    web, rows = agent.console.chat, await history(agent, key_of(room), before)
    messages = [Message.of(row, language_of(request)) for row in rows]
    for row, message in zip(rows, messages, strict=True):
        message.text = message.text or (web.unstored_text(row) if row.hidden else "")
    turns = TurnRow.filter(id__in=list({row.turn_id for row in rows if row.turn_id}))
    rounds = dict(await turns.values_list("id", "rounds"))
    exchanges = [
        Exchange(
            turn=turn,
            messages=list(group),
            programs=[Program(**each) for each in rounds.pop(turn, ()) if each["code"]],
        )
        for turn, group in groupby(messages, lambda message: message.turn)
    ]
    return Conversation(
        chat=key_of(room),
        exchanges=exchanges,
        busy=any(message.outcome.code in UNFINISHED for message in messages),
        earlier=rows[0].number if len(rows) == PAGE else None,
    )


@api.post("/talk/{room}", status_code=204)
async def write_in_web_chat(
    agent: Agent,
    room: Room,
    files: Annotated[list[UploadFile], File(default_factory=list, max_length=MAX_ATTACHMENTS)],
    text: Annotated[str, Form()] = "",
    member: Annotated[MemberId, Form()] = "you",
    mention: Annotated[bool, Form()] = False,
) -> None:
    """It returns at once; read the chat for the answer. In private, the member is `you`."""
    text, settings = text.replace("\r\n", "\n").strip(), agent.config.of(key_of(room))
    if not (text or files):
        raise Problem("Write something, or attach a file.", "请输入内容或添加文件。", field="text")
    if len(text) > (most := settings.max_message_chars):
        raise Problem(f"At most {most} characters.", f"最多 {most} 个字符。", field="text")
    if any((file.size or 0) > settings.max_file_bytes for file in files):
        size = f"{settings.max_file_mb:g} MB"
        raise Problem(f"A file may have {size}.", f"单个文件最大 {size}。", field="files")
    attached = [(file.filename or "", await file.read()) for file in files]
    await agent.console.chat.post(room, member, text, attached, mention)


@pages.get("/talk")
async def talk_page(
    request: Request, agent: Agent, room: Room = "group", before: Number = NEWEST
) -> Response:
    settings = agent.config.of(key_of(room))
    return page(
        request,
        "talk",
        room=room,
        talk=await read_web_chat(request, agent, room, before),
        newest=before == NEWEST,
        members=MEMBERS,
        persona=settings.persona,
        ready=bool(settings.endpoints),
    )
