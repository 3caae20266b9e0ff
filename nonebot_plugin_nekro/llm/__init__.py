"""The one client for model endpoints, with fallback and daily budgets."""

from .images import image_part
from .ledger import Ledger
from .models import Completion, Models
from .usage import Usage

__all__ = ["Completion", "Ledger", "Models", "Usage", "image_part"]
