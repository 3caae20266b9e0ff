from .part import Part


class ClaudePart(Part):
    topic = "claude"
