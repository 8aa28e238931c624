"""`slurmc sites`."""

from __future__ import annotations

import click

from slurmc.driver.sites import profile_text, site_rows
from slurmc.report.table import table
from slurmc.report.text import printable


@click.command("sites")
@click.argument("site", metavar="[NAME|PATH]", required=False)
def command(site: str | None) -> None:
    """List the built-in cluster profiles, or check and print one.

    \b
    Examples:
      slurmc sites
      slurmc sites frontier > my-cluster.yaml
    """
    if site:
        click.echo("\n".join(map(printable, profile_text(site).splitlines())))
    else:
        click.echo(table([("Site", "Facts from", "Cluster"), *site_rows()]), nl=False)
