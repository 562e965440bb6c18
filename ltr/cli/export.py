from pathlib import Path
from typing import Annotated

import typer

from ltr.cli.options import CHECKPOINT, Overrides, Overwrite, allow_typed
from ltr.errors import InputError, needing


def export(
    checkpoint: Annotated[Path, CHECKPOINT],
    out: Annotated[Path, typer.Option(metavar="FILE", help="Ends in .onnx.")],
    integer_ids: Annotated[
        bool,
        typer.Option("--integer-ids", help="Take categories and tags as ids, for runtimes without strings."),
    ] = False,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
) -> None:
    """Write the whole model as one ONNX file."""
    from ltr.cli.inputs import run_inputs
    from ltr.files import check_output
    from ltr.io.write import check_format

    if any(not each.startswith("model.type=") for each in overrides or ()):
        raise InputError("export takes only --set model.type=NAME, which allows a backbone of your own.")
    allow_typed(overrides)
    check_format(out, [".onnx"])
    check_output(out, run_inputs(checkpoint), overwrite)
    with needing("export"):
        from ltr import export as onnx_file
    from ltr.models.checkpoint import load_model

    difference = onnx_file.export(load_model(checkpoint), out, integer_ids)
    print(f"Wrote {out}. In onnxruntime its scores are within {max(difference, 1e-9):.1g} of ours.")
