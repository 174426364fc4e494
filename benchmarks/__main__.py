"""Runs the benchmark, and prints each figure beside its goal."""

import compileall
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.command_line import command_line
from benchmarks.contenders import HERE, Contenders
from benchmarks.files import files
from benchmarks.live import churn, live
from benchmarks.reviews import by_fleet_size, many_clients
from benchmarks.slowest import slowest
from benchmarks.summary import plot, tables

PARTS = ("reviews", "clients", "slowest", "commands", "files", "live", "churn")


@click.command()
@click.argument("parts", type=click.Choice(PARTS), nargs=-1)
@click.option("--churn-seconds", default=300, help="How long the nodes keep changing.")
@click.option(
    "--rego",
    type=click.Path(exists=True, path_type=Path),
    default=HERE / "three_rules.rego",
    help="Your own Rego for OPA, with a `review` rule in the package `admission`.",
)
@click.option(
    "--against",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A checkout of another version, which `reviews` and `commands` time beside this one.",
)
@click.option(
    "--into",
    type=click.Path(path_type=Path),
    default="bench-results",
    help="The folder for the figures and the plot. Parts that are not run keep their figures.",
)
def main(
    parts: tuple[str, ...], churn_seconds: int, rego: Path, against: Path | None, into: Path
) -> None:
    """Measure daemonguard beside an empty Flask endpoint and OPA. Linux only."""
    # An install does this. Without it, PYTHONDONTWRITEBYTECODE would have us time the compiler.
    compileall.compile_dir(HERE.parent / "webhook", quiet=1)
    if against and not (against / "webhook").is_dir():
        raise click.BadParameter(f"{against} has no webhook/", param_hint="--against")
    into.mkdir(exist_ok=True)
    saved = into / "figures.json"
    figures = json.loads(saved.read_text()) if saved.exists() else {}
    with TemporaryDirectory(prefix="daemonguard-bench-") as folder:
        contenders = Contenders(Path(folder), rego)
        measurements = {
            "reviews": lambda: by_fleet_size(contenders, against),
            "clients": lambda: many_clients(contenders),
            "commands": lambda: command_line(contenders, against),
            "files": lambda: files(contenders),
            "slowest": lambda: slowest(contenders),
            "live": lambda: live(contenders),
            "churn": lambda: churn(contenders, churn_seconds),
        }
        for part in parts or PARTS:
            click.echo(f"measuring: {part}", err=True)
            figures[part] = measurements[part]()
            saved.write_text(json.dumps(figures, indent=1))
    click.echo(tables(figures))
    if figures.keys() >= {"reviews", "churn"}:
        plot(figures, into / "performance.png")


if __name__ == "__main__":
    main()
