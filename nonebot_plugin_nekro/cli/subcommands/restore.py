from pathlib import Path
from typing import TYPE_CHECKING

import click

from ...storage.backup import stage
from ..client import load_app, run
from ..server import Terminal, job

if TYPE_CHECKING:
    from ...app import App


@click.command("restore")
@click.argument(
    "source", metavar="FILE", type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
def command(source: Path) -> None:
    """Replace the database and the data folder with a backup, keeping a backup of them.

    It goes into whichever database is configured now. A running bot applies it when it restarts.
    """
    run(check_and_stage, source=str(source.resolve()), running=load_app().data.is_taken())


@job
async def check_and_stage(app: "App", terminal: Terminal, source: str, running: bool) -> None:
    rows = sum((await stage(app.database, app.data, Path(source))).rows.values())
    when = (
        "Restart the bot to apply it"
        if running
        else "It is applied when the bot or this command next starts"
    )
    terminal.say(f"The backup is sound and holds {rows:,} rows. {when}.")
