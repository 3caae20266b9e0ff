"""What the audience sees and hears: a page in OBS, and a Live2D model."""

from .screens import Stage
from .speech import read_aloud
from .vtube import VTubeStudio

__all__ = ["Stage", "VTubeStudio", "read_aloud"]
