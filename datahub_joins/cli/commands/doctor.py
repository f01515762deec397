from pathlib import Path

import click

from datahub_joins.cli.output import printable
from datahub_joins.errors import JoinsError

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}


@click.command()
@click.argument("recipe", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def doctor(recipe: Path) -> None:
    """Check a recipe before its first run.

    It checks the secret, the sink, the store, the lake and its formats, the models, the crosswalks' folder, the
    token's privileges and that the tables' URNs are in the catalog, and counts what a run would read and write.
    It writes nothing to the catalog, and exits with 1 on a problem.

    \b
    Example:
      datahub-joins doctor recipes/s3.yml
    """
    from datahub_joins.catalog.admin.doctor import examine

    problems = 0
    for finding in examine(recipe):
        level = click.style(f"{finding.level:8}", fg=_COLOURS[finding.level])
        click.echo(f"{level}{finding.topic:12}{printable(finding.text)}")
        problems += finding.level == "problem"
    if problems:
        raise JoinsError(f"Mend the {'problem' if problems == 1 else 'problems'} above before the first run.")
