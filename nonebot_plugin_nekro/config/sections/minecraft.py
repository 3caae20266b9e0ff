from ..fields import Section


class MinecraftSettings(Section):
    """Minecraft"""
