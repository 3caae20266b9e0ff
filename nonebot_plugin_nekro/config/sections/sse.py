from ..fields import Section


class SseSettings(Section):
    """SSE"""
