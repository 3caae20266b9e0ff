from .part import Part


class TasksPart(Part):
    topic = "tasks"
