"""The manual builds, its code runs, and its commands exist."""

import re
import runpy
import shlex
import subprocess
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from textwrap import dedent

import pytest
import typer
from markdown import Markdown
from matplotlib import pyplot, rc_context

import qmodels
from qmodels.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
FENCE = re.compile(r"^( *)(`{3,})(\w*)[^\n]*\n(.*?)^\1\2$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"(?:^|&& )\s*(?:\$ )?(?:\S*/)?qmodels +([^|>&;\n]*)", re.MULTILINE)


def blocks(page, language):
    """The page's code in one language, with the files that it includes."""
    snippets = {"pymdownx.snippets": {"base_path": [str(ROOT)], "check_paths": True}}
    include = Markdown(extensions=list(snippets), extension_configs=snippets).preprocessors[
        "snippet"
    ]
    text = "\n".join(include.run(page.read_text(encoding="utf-8").splitlines()))
    return [dedent(code) for _, _, kind, code in FENCE.findall(text) if kind == language]


def commands(page):
    return COMMAND.findall("\n".join(blocks(page, "sh")).replace("\\\n", " "))


def parse(line):
    """Read the arguments as the real command would, and run nothing."""
    name, *arguments = shlex.split(line, comments=True)
    group = typer.main.get_command(app)
    command, arguments = (group, [name]) if name[0] == "-" else (group.commands[name], arguments)
    with suppress(typer.Exit):  # How --help ends.
        command.make_context(name, arguments)


def page_name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=page_name)
def test_python_blocks_run(page, tmp_path, tmp_path_factory, monkeypatch):
    script = tmp_path_factory.mktemp("page") / f"{page.stem}.py"
    script.write_text("\n".join(blocks(page, "python")), encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    try:
        with rc_context():
            runpy.run_path(str(script), run_name="__main__")
    finally:
        pyplot.close("all")


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=page_name)
def test_commands_parse(page):
    for line in commands(page):
        parse(line)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compare a.csv --target y --model linear", "No such option"),
        ("fit a.csv \\\n  --target y", "Missing"),
        ("compare a.csv --target y --cv five", "valid integer"),
        ("contrast a.csv", "contrast"),
    ],
)
def test_a_wrong_command_is_caught(line, message, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"```sh\nqmodels {line}\n```\n")
    (found,) = commands(page)
    with pytest.raises(Exception, match=message):
        parse(found)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The text of each page and style sheet of a strict build."""
    folder = tmp_path_factory.mktemp("site")
    build = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", folder]
    subprocess.run(build, cwd=ROOT, check=True)
    return {
        path.relative_to(folder).as_posix(): path.read_text(encoding="utf-8")
        for pattern in ("*.html", "*.css")
        for path in folder.rglob(pattern)
    }


def test_the_site_loads_nothing_from_other_hosts(site):
    remote = re.compile(r"""(?:\bsrc=|<link [^>]*href=|url\(|@import )["']?(?:https?:)?//\S+""")
    assert [found for text in site.values() for found in remote.findall(text)] == []


def test_the_api_has_every_public_name(site):
    modules = ("qmodels", "qmodels.evaluation", "qmodels.report", "qmodels.testing")
    public = {name for module in modules for name in import_module(module).__all__}
    models = (type(qmodels.create(name)) for name in qmodels.available_models())
    public |= {
        model.__name__ for model in models if model.__module__.startswith("qmodels_plugins.")
    }
    api = "".join(text for path, text in site.items() if path.startswith("api/"))
    assert public - set(re.findall(r'<h[23] id="qmodels[\w.]*\.(\w+)"', api)) == set()
