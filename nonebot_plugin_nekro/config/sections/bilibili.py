from ..fields import Section


class BilibiliSettings(Section):
    """Bilibili Live"""
