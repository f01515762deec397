import click

from datahub_joins.cli.group import PackageGroup


@click.group(cls=PackageGroup, package=__name__)
def retrain() -> None:
    """Train a model on your own lake, and keep it if it is better."""
