from .part import Part


class McpPart(Part):
    topic = "mcp"
