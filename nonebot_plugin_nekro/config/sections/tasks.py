from ..fields import Section


class TaskSettings(Section):
    """Tasks / 任务"""
