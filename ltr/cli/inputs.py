"""The files that a command reads, and that its output must therefore not replace."""

from collections.abc import Sequence
from pathlib import Path

from ltr.cli.options import reading_config
from ltr.io.paths import inputs_of
from ltr.training.folder import RunFolder


def data_inputs(paths: Sequence[Path], overrides: Sequence[str] | None) -> list[Path]:
    return inputs_of(paths, reading_config(overrides).data)


def run_inputs(path: Path | None) -> list[Path]:
    """A run's own files, given its folder or its model. Other files may be written beside them."""
    if path is None:
        return []
    run = RunFolder(path if path.is_dir() else path.parent)
    files = [
        run.config_file,
        run.model_file,
        run.state_file,
        run.log_file,
        run.failure_file,
        run.selected_file,
    ]
    files += [run.refit.path / file.name for file in files]
    return files if path.is_dir() else [path, *files]
