from ..fields import Section


class ClaudeSettings(Section):
    """Claude Code"""
