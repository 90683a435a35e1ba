"""Options of the commands that train many runs."""

import click

jobs_option = click.option(
    "--jobs", type=click.IntRange(min=1), help="Runs at once. It changes no result. Default: the cores at hand."
)
cluster_option = click.option("--cluster", metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
