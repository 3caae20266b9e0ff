"""The one place that builds, starts and stops the services."""

from .core import App
from .host import install

__all__ = ["App", "install"]
