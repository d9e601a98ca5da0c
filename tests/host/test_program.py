"""What holds for every command."""

import re
import signal
import subprocess
import sys

import pytest
from typer.main import get_command

from edge.daemon.app import app as edge_app
from host_tools.cli.app import app
from tests.support.programs import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def leaves(command, words):
    if not hasattr(command, "commands"):
        return {words: command}
    return {
        name: leaf
        for word, child in command.commands.items()
        for name, leaf in leaves(child, f"{words} {word}").items()
    }


COMMANDS = leaves(get_command(app), "palpa") | leaves(get_command(edge_app), "palpa-edge")


def python(code, *arguments):
    return subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True
    )


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example(name):
    assert name in COMMANDS[name].help


def test_help_imports_no_heavy_library():
    loaded = python("import sys, host_tools.cli.app, edge.daemon.app; print(*sys.modules)").stdout
    assert "typer" in loaded.split()
    assert not {"numpy", "pydantic", "matplotlib", "numba", "tensorflow"} & set(loaded.split())


@pytest.mark.parametrize(
    ("module", "command", "extra"),
    [("tqdm", "simulate -o out", "host"), ("numba", "texture extract a.csv -o out.csv", "host")],
)
def test_a_missing_extra_is_named(tmp_path, monkeypatch, module, command, extra):
    monkeypatch.chdir(tmp_path)
    code = f"import sys; sys.modules[{module!r}] = None; import host_tools.cli.main as m; m.main()"
    done = python(code, *command.split())
    assert done.returncode == 1
    assert f'pip install ".[{extra}]"' in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("program", ["host_tools.cli.main", "edge.daemon.cli"])
def test_ctrl_c_during_start_up_is_quiet(program):
    done = python(
        "import sys\n"
        "def interrupt(event, details):\n"
        "    if event == 'import' and details[0] == 'typer':\n"
        "        raise KeyboardInterrupt\n"
        "sys.addaudithook(interrupt)\n"
        f"from {program} import main; main()"
    )
    assert (done.returncode, done.stderr) == (-signal.SIGINT, "")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_docs_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_docs_use_only_options_that_exist(page):
    for line in re.findall(r"(?:^(?:\$ )?|`)(palpa[^`#|;\n]*)", page.read_text(), re.MULTILINE):
        for name, command in COMMANDS.items():
            if line.startswith(f"{name} "):
                known = {flag for p in command.params for flag in [*p.opts, *p.secondary_opts]}
                assert set(re.findall(r" (--?[a-z][\w-]*)", line)) <= known | {"--help"}, line
