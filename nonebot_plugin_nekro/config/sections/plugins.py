from ..fields import Section


class PluginSettings(Section):
    """Plugins"""
