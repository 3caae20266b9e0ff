from ..fields import Section


class KnowledgeSettings(Section):
    """Knowledge base and stickers / 知识库与表情包"""
