from .part import Part


class OperationsPart(Part):
    topic = "operations"
