"""A Click group whose commands are the modules of a package."""

import importlib
import pkgutil
from typing import Any

import click

from datahub_joins.errors import JoinsError


class PackageGroup(click.Group):
    """Each module of `package` defines one command, named as the module is."""

    def __init__(self, *args: Any, package: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._package = package

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [
            module.name for module in pkgutil.iter_modules(importlib.import_module(self._package).__path__)
        ]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return getattr(importlib.import_module(f"{self._package}.{cmd_name}"), cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Click ends quietly when a pager or `head` closes the pipe.
        except (JoinsError, OSError) as error:
            raise click.ClickException(str(error)) from error
