from ..fields import Section


class PlatformSettings(Section):
    """Platforms"""
