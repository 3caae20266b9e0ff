from ..fields import Section


class MarketSettings(Section):
    """Market and plugin generator / 市场与插件生成器"""
