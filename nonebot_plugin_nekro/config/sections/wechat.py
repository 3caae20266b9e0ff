from ..fields import Section


class WeChatSettings(Section):
    """WeChat"""
