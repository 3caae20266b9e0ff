from .part import Part


class WorkspacesPart(Part):
    topic = "workspaces"
