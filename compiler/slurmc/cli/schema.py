"""`slurmc schema`."""

import click

from slurmc import data


@click.command("schema")
@click.argument(
    "name", metavar="[spec|settings]", type=click.Choice(["spec", "settings"]), default="spec"
)
def command(name: str) -> None:
    """Print the JSON Schema of specs and site profiles, or of .slurmc.yaml.

    \b
    Example:
      slurmc schema > slurmc.schema.json
    """
    click.echo(data.schema_path(name).read_bytes(), nl=False)
