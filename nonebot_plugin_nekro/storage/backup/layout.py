"""What an archive holds, and what it leaves out."""

from pydantic import BaseModel

FORMAT = 1
MANIFEST = "manifest.json"
TABLES = "tables"
FILES = "files"
BACKUPS = "backups"
PAGE_ROWS = 500

# Names at the top of the data folder, by their start.
OF_THE_PROCESS = ("lock", "endpoint.json", "scratch", "nekro.sqlite3", BACKUPS)
DERIVED = ("index.sqlite3", "qdrant", "links")
"""Not backed up, and removed by a restore: the bot makes them again."""


class Manifest(BaseModel):
    format: int = FORMAT
    migrations: list[str]
    rows: dict[str, int]
