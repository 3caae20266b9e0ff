from ..fields import Section


class OperationSettings(Section):
    """Operations / 运维"""
