"""The `ltr` command. Each command imports the library inside its function, so that help is instant."""

import re
import sys
from typing import Annotated

import typer

from ltr import __version__
from ltr.cli import compare, evaluate, explain, export, inspect, predict, report, sample, train, tune
from ltr.cli.process import tune_process
from ltr.cli.terminal import attached
from ltr.errors import InputError, RunError

# torch has no exception class for a failure on the CPU.
_OUT_OF_MEMORY = re.compile("out of memory|DefaultCPUAllocator|bad_alloc|ALLOC_FAILED")

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command("train")(train.train)
app.command("eval")(evaluate.evaluate)
app.command("predict")(predict.predict)
app.command("explain")(explain.explain)
app.command("sample")(sample.sample)
app.command("inspect")(inspect.inspect)
app.command("compare")(compare.compare)
app.command("tune")(tune.tune)
app.command("report")(report.report)
app.command("export")(export.export)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"ltr {__version__}")
        raise typer.Exit


_VERSION = typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")


@app.callback()
def _root(version: Annotated[bool, _VERSION] = False) -> None:
    """Train neural rankers with listwise losses."""


def main() -> None:
    tune_process()
    invoke(sys.argv[1:])


def invoke(arguments: list[str]) -> None:
    try:
        with attached():
            app(arguments, prog_name="ltr")
    except (InputError, RunError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except MemoryError as error:
        print(f"error: out of memory. {error} Use fewer rows or features.", file=sys.stderr)
        sys.exit(1)
    except RuntimeError as error:
        if not _OUT_OF_MEMORY.search(str(error)):
            raise
        place = " on the GPU" if "CUDA" in str(error) else ""
        remedy = "Lower train.batch_size, sampling.max_docs or model.hidden."
        print(f"error: out of memory{place}. {remedy}", file=sys.stderr)
        sys.exit(1)
