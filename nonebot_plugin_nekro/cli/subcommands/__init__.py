"""One module per subcommand, each with a `command`."""

import importlib
import pkgutil

import click


@click.group()
@click.version_option(package_name="nonebot-plugin-nekro")
def nekro() -> None:
    """Look after the agent. Run this in the bot's folder: it reads the same .env."""


for _module in pkgutil.iter_modules(__path__):
    nekro.add_command(importlib.import_module(f"{__name__}.{_module.name}").command)
