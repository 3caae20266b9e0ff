"""A backup is one `.tar.gz`: a manifest, each table as JSON Lines, and the data folder's files.

Nothing in it depends on the kind of database, so it also moves a bot from SQLite to PostgreSQL.
"""

from .layout import BACKUPS
from .reading import NotRestored, restore, stage
from .writing import back_up, save_before

__all__ = ["BACKUPS", "NotRestored", "back_up", "restore", "save_before", "stage"]
