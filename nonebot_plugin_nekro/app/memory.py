from typing import TYPE_CHECKING

from ..commands.dispatch import Verb
from ..commands.memory import Remembrance
from ..console.translations import phrase_of
from ..llm.embeddings import Embeddings
from ..memory.plugin import memory_plugin
from ..memory.qdrant import Qdrant
from ..memory.service import Memory
from ..text import Phrase
from .part import Finding, Part

if TYPE_CHECKING:
    from .core import App


class MemoryPart(Part):
    topic = "memory"

    def __init__(self, app: "App") -> None:
        super().__init__(app)
        config, data = app.config, app.data
        self.embeddings = Embeddings(config, app.models, app.ledger, data.cache / "models")
        self.service = Memory(
            config, data.root, app.writer, app.chats, app.uploads, app.models, self.embeddings
        )
        self.service.erasers += [app.registry.forget_user, app.timers.service.forget_user]
        self._qdrant = Qdrant(config.settings, data.root / "plugin-qdrant")
        plugin = memory_plugin(self.service)
        app.registry.add(plugin)
        self.service.is_on = lambda chat_key: app.registry.is_on(plugin, chat_key)

    def verbs(self) -> list[Verb]:
        return Remembrance(self.service).verbs()

    async def start(self) -> None:
        await self.service.start()

    async def serve(self) -> None:
        self.service.serve()

    async def close(self) -> None:
        await self.service.close()
        await self._qdrant.close()

    async def qdrant_client(self) -> Qdrant:
        """For plugins. Embedded, it has a folder of its own, as their vectors are not derived."""
        return self._qdrant

    async def examine(self) -> list[Finding]:
        status, settings = await self.service.status(), self.app.config.settings
        counts = Phrase(
            f"{status.entries:,} texts indexed, {status.memories:,} memories",
            f"已索引 {status.entries:,} 条文本，{status.memories:,} 条记忆",
        )
        findings: list[Finding] = [(True, counts)]
        try:
            if settings.embedding_model:
                [vector] = await self.embeddings.embed(["hello"])
                await self.service.index.vectors.nearest([1], vector)
                count, size = f"{status.vectors:,}", len(vector)
                said = Phrase(f"{count} vectors of size {size}", f"{count} 个 {size} 维向量")
                findings.append((True, said))
            if settings.rerank_model:
                await self.embeddings.rerank("hello", ["hello", "goodbye"])
        except Exception as error:
            en, zh = phrase_of(error)
            said = Phrase(f"recall goes by keywords alone. {en}", f"目前只按关键词检索。{zh}")
            findings.append((False, said))
        return findings + [(False, problem) for problem in status.problems]
