"""A run's folder: what it holds, and when it may be written to."""

import json
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

from ltr.config import Config, dump_config, load_config
from ltr.config.base import with_auto_as
from ltr.config.loading import differences, with_absolute_paths
from ltr.errors import InputError
from ltr.files import PARTIAL, read_text, write_bytes

RUNS = Path("runs")


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.config_file = path, path / "config.yaml"
        self.model_file, self.state_file = path / "model.safetensors", path / "resume.safetensors"
        self.log_file, self.failure_file = path / "metrics.jsonl", path / "failure.txt"
        self.selected_file = path / "before-refit.safetensors"  # The model that validation picked.
        self._files = self.model_file, self.state_file, self.log_file, self.failure_file, self.selected_file

    @classmethod
    def new(cls, prefix: str = "") -> RunFolder:
        stamp = prefix + datetime.now().strftime("%Y%m%d-%H%M%S")
        for attempt in count():
            path = RUNS / (f"{stamp}-{attempt}" if attempt else stamp)
            try:
                path.mkdir(parents=True)
                break
            except FileExistsError:
                continue
            except OSError as error:
                raise InputError(f"cannot make {path}: {error.strerror}. Pass --out DIR.") from None
        return cls(path)

    @classmethod
    def newest(cls, marker: str = "config.yaml") -> RunFolder:
        """The latest folder that holds the file `marker`."""
        configs = list(RUNS.glob(f"*/{marker}"))
        if not configs:
            raise InputError(f"There is no run under {RUNS}/ to resume. Name its folder with --out.")
        return cls(max(configs, key=lambda path: path.stat().st_mtime_ns).parent)

    @property
    def refit(self) -> RunFolder:
        return RunFolder(self.path / "refit")

    def check_free(self, resume: bool) -> None:
        if self.config_file.exists():
            if not resume:
                raise InputError(f"{self.path} holds a run. Pass --resume to continue it, or another --out.")
        elif self.path.is_file() or any(file.exists() for file in (*self._files, self.refit.path)):
            raise InputError(f"{self.path} holds files that a run would replace. Pass another --out.")

    def resuming(self, config: Config) -> Config:
        """The config with `auto` as this run settled it, since a later release may have other rules."""
        if not self.config_file.exists():
            return config
        stored = load_config(self.config_file)
        sections = {
            name: with_auto_as(getattr(config, name), dict(getattr(stored, name)))
            for name in ("model", "train")
        }
        return config.model_copy(update=sections)

    def start(self, config: Config) -> None:
        """Record the config, or when resuming check that it is the one on record."""
        if not self.config_file.exists():
            write_bytes(self.config_file, dump_config(config).encode())
            return
        for key, (old, new) in differences(
            with_absolute_paths(load_config(self.config_file)), config
        ).items():
            if old != "auto":  # Only a setting newer than the run is left so.
                raise InputError(
                    f"{self.config_file}: the run has {key} = {old}, not {new}. "
                    "Resume with the same settings, or start a new run."
                )
        for leftover in (self.failure_file, *self.path.glob(f".*{PARTIAL}")):
            leftover.unlink(missing_ok=True)

    def write_log(self, history: list[dict[str, Any]]) -> None:
        write_bytes(self.log_file, "".join(json.dumps(record) + "\n" for record in history).encode())

    def read_log(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in read_text(self.log_file).splitlines()]
