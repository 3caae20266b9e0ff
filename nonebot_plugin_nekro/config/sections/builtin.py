from ..fields import Section


class BuiltinSettings(Section):
    """Built-in plugins"""
