from .part import Part


class MemoryPart(Part):
    topic = "memory"
