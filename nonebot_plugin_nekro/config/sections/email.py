from ..fields import Section


class EmailSettings(Section):
    """Email"""
