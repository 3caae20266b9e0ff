"""A backup is one `.tar.gz`: a manifest, each table as JSON Lines, and the data folder's files.

Nothing in it depends on the kind of database, so it also moves a bot from SQLite to PostgreSQL.
"""

from .reading import PENDING, restore, stage
from .writing import back_up

__all__ = ["PENDING", "back_up", "restore", "stage"]
