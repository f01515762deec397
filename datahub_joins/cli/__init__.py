"""The `datahub-joins` command. Command modules import the product inside their functions, for a quick --help."""

import os

import click

from datahub_joins.cli.group import PackageGroup
from datahub_joins.startup import tune_process
from datahub_joins.storage.downloads import keeping_downloads


@click.group(
    cls=PackageGroup,
    package="datahub_joins.cli.commands",
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 110},
)
@click.version_option(package_name="datahub-joins")
def main() -> None:
    """Find what the tables of a data lake join with.

    \b
    Start here:
      datahub-joins scan ./lake                 profile the lake and find its joins
      datahub-joins joins sales/orders          what one table joins with
      datahub-joins explain sales/orders ref/stores

    Results go to standard output, progress and warnings to standard error.
    """
    os.environ["DATAHUB_TELEMETRY_ENABLED"] = "false"  # DataHub's SDK reads this when it is imported.
    tune_process()
    click.get_current_context().with_resource(keeping_downloads())
