from ..fields import Section


class WorkspaceSettings(Section):
    """Workspaces / 工作区"""
