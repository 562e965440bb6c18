"""Each page's `sh`, `python` and `yaml` blocks run, in order. `console` blocks need outside data or tools."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest

from ltr.config import load_config
from tests.examples import ROOT, write

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@each_page
def test_examples_run(page, ltr, monkeypatch):
    shutil.copytree(ROOT / "configs", "configs")
    shutil.copytree(ROOT / "data", "data", ignore=lambda folder, names: [n for n in names if "." not in n])
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    variables = {}
    for kind, block in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE):
        assert kind in ("sh", "python", "yaml", "console", "text")
        if named := re.match(r"# (\S+\.(py|yaml))\n", block):
            write(named[1], block)
        elif kind == "python":
            exec(block, variables)
        elif kind == "yaml":
            load_config(write("example.yaml", block))
        elif kind == "sh":
            for line in block.replace("\\\n", " ").splitlines():
                program, *arguments = shlex.split(line, comments=True)
                assert program == "ltr"
                ltr(*arguments)


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_the_config_reference_is_current():
    printed = subprocess.check_output(
        [sys.executable, ROOT / "scripts/config_reference.py"], encoding="utf-8"
    )
    assert printed == (ROOT / "docs/config.md").read_text(), "Run `make docs`."


def test_the_example_data_is_the_generators(tmp_path):
    subprocess.run([sys.executable, ROOT / "data/generate.py", tmp_path], check=True)
    generated = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert len(generated) == 8 and generated == {
        name: (ROOT / "data" / name).read_text() for name in generated
    }
