from ..fields import Section


class McpSettings(Section):
    """MCP"""
