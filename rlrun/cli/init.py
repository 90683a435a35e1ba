"""`rlrun init` and `rlrun schema`."""

import shlex
from pathlib import Path

import click

from rlrun.cli.arguments import complete_experiment
from rlrun.cli.output import json_option, print_json
from rlrun.errors import InputError, suggest
from rlrun.spec import document, schema


def _list(as_json: bool) -> None:
    notes = {name: document.load(path).data.get("notes", "") for name, path in document.experiments().items()}
    if as_json:
        print_json({"experiments": [{"name": name, "notes": text} for name, text in notes.items()]})
        return
    for name, text in notes.items():
        click.echo(f"{name:{max(map(len, notes))}}  {' '.join(text.split())}".rstrip())
    click.echo("\n`rlrun train NAME` runs one, and `rlrun init NAME` writes it out to edit.", err=True)


def _write(path: Path, text: str) -> None:
    try:
        with path.open("xb") as file:
            file.write(text.encode())
    except FileExistsError:
        if not path.is_file() or path.read_bytes() != text.encode():
            raise InputError(f"{path} exists, with other content; choose another file with --out") from None
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}") from None


@click.command("init")
@click.argument("name", required=False, shell_complete=complete_experiment)
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="The file. Default: NAME.yaml.")
@json_option
def init_command(name: str | None, out: Path | None, as_json: bool) -> None:
    """List the shipped experiments, or write the one called NAME out as a commented spec, and print it.

    \b
    Examples:
      rlrun init
      rlrun init cartpole-ppo
      rlrun init cartpole-ppo --out mine.yaml
    """
    if name is None:
        if out:
            raise InputError("--out needs the name of an experiment; `rlrun init` lists them")
        _list(as_json)
        return
    shipped, name = document.experiments(), name.lower().removesuffix(".yaml")
    if name not in shipped:
        raise InputError(f"there is no shipped experiment '{name}'; {suggest(name, shipped)}")
    path = out or Path(f"{name}.yaml")
    if path.suffix.lower() == ".json":
        raise InputError(f"{path}: a commented spec is YAML; end the name in .yaml")
    data = {key: value for key, value in document.load(shipped[name]).data.items() if key != "name"}
    text = schema.commented(data)
    _write(path, text)
    if as_json:
        print_json({"path": str(path), "spec": data})
    else:
        click.echo(text, nl=False)
    click.echo(f"Wrote {path}. To run it: rlrun train {shlex.quote(str(path))}", err=True)


@click.command("schema")
@json_option
def schema_command(as_json: bool) -> None:
    """Print the JSON Schema of a spec, with which an editor completes and checks settings.

    \b
    Example:
      rlrun schema > rlrun.schema.json
    """
    print_json(schema.load())
