from ..fields import Section


class MemorySettings(Section):
    """Memory"""
