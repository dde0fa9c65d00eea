"""`doctor` and `fetch`."""

import click

from lipdata import settings

from .shared import json_option, show


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check libraries, models and devices, and say what to do about the rest.

    Exits 1 if something that `prepare` needs does not work.
    """
    from lipdata.doctor import examine

    parts = examine()
    show(parts, as_json, *map(str, parts))
    if broken := [part.name for part in parts if not (part.works or part.needed_for)]:
        raise click.ClickException(f"`prepare` needs: {', '.join(broken)}.")


@click.command()
@click.option(
    "--landmarker", type=click.Choice(settings.LANDMARKERS), default="dlib", show_default=True
)
@click.option("--faces", is_flag=True, help="Also get the model for `validate --faces`.")
@click.option(
    "--mirrors",
    is_flag=True,
    help="Ask apt's and pip's mirrors first, and the models' own sites only if those fail.",
)
def fetch(landmarker: str, faces: bool, mirrors: bool) -> None:
    """Get the face models now, for example before going offline.

    Every landmarker also gets the face mesh, which follows turned or covered faces.
    """
    from lipdata.faces.downloads import fetch_on_request, verified
    from lipdata.faces.landmarkers import fetch_models
    from lipdata.faces.model_files import DLIB_RECOGNITION

    fetch_on_request(landmarker, mirrors)
    for file in fetch_models(landmarker) + ([DLIB_RECOGNITION] if faces else []):
        click.echo(f"{file.title[0].upper()}{file.title[1:]}: {verified(file)}")


COMMANDS = (doctor, fetch)
