"""Run the manual's examples as a reader would in a checkout, and check the output that it shows.

Blocks marked `bash` and `python` are run in order, and a `text` block lists lines that the block
before it must print. A block marked `bash exit=1` must end with that status. Blocks marked `sh`
install something, start a server or need the reader's own files, so they are not run.
"""

import contextlib
import io
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, cli

import evalcore

README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").rglob("*.md"))]

# Starting Python costs more than most commands do, so this shell function asks the test's own
# process to run each one. Variables and redirections still go through a real shell.
EVALCORE_IN_PROCESS = """
evalcore() {
    { printf '%q ' "$@"; echo; } >&3
    read -r status
    cat "$SCRATCH/reply"
    return "$status"
}
"""


def read(path):
    return path.read_text(encoding="utf-8")


def examples(page):
    return re.findall(r"^```(bash|python|text)(?: exit=(\d))?\n(.*?)^```", read(page), re.M | re.S)


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """An installed checkout, which all pages share so that no two can use one output path."""
    folder = tmp_path_factory.mktemp("checkout")
    (folder / "evalcore").symlink_to(ROOT / "evalcore")
    activate = folder / ".venv" / "bin" / "activate"
    activate.parent.mkdir(parents=True)
    activate.write_text(f"PATH={shlex.quote(str(Path(sys.executable).parent))}:$PATH\n")
    return folder


def run_in_shell(code, scratch, in_process):
    """Run a block with the variables of the earlier ones, and return its status and output."""
    (scratch / "variables").touch()
    script = f"""
        SCRATCH={shlex.quote(str(scratch))}
        exec 3>&1 >"$SCRATCH/printed"
        source "$SCRATCH/variables"
        trap 'export -p >"$SCRATCH/variables"' EXIT
        set -a
    """
    script += (EVALCORE_IN_PROCESS if in_process else "") + code
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["bash", "-ec", script], **pipes) as shell:
        for request in shell.stdout:
            result = cli(*shlex.split(request))
            sys.stderr.write(result.stderr)
            (scratch / "reply").write_text(result.stdout, encoding="utf-8")
            print(result.exit_code, file=shell.stdin, flush=True)
    return shell.returncode, read(scratch / "printed")


@pytest.mark.parametrize(
    "page", list(filter(examples, PAGES)), ids=lambda page: str(page.relative_to(ROOT))
)
def test_the_examples_run_and_print_what_the_page_shows(page, checkout, tmp_path, monkeypatch):
    monkeypatch.chdir(checkout)
    names, printed = {}, ""
    for language, expected_status, code in examples(page):
        if language == "bash":
            status, printed = run_in_shell(code, tmp_path, in_process=page != README)
            assert status == int(expected_status or 0), code + printed
        elif language == "python":
            with contextlib.redirect_stdout(io.StringIO()) as output:
                exec(code, names)
            printed = output.getvalue()
        else:
            assert set(code.splitlines()) - {"…"} <= set(printed.splitlines()), printed
    for name, example_test in names.items():
        if name.startswith("test_"):
            example_test()


def test_the_readmes_records_leak_the_surname():
    gold, prediction = map(json.loads, re.findall(r"^```json\n(.*)", read(README), re.M))
    failures = evalcore.score([gold], [prediction]).evaluate().failures()
    assert list(failures["leaked_chars"]) == [len("Quill")]


def test_the_readme_links_to_every_page():
    for page in PAGES[1:]:
        assert f"]({page.relative_to(ROOT).as_posix()})" in read(README)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]+`", "", read(page))
    for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", read(linked), re.M)
            assert heading in [re.sub(r"[^\w-]", "", t.lower().replace(" ", "-")) for t in titles]


def test_ci_calls_the_readmes_test_command():
    command = next(line for line in read(README).splitlines() if "bin/pytest" in line)
    assert command in read(ROOT / ".ci" / "run").splitlines()


def test_every_public_name_is_documented():
    page = read(ROOT / "docs/reference/python-api.md")
    visible = [*dir(evalcore.demo_run()), *dir(evalcore.demo_run().evaluate())]
    methods = [name for name in visible if not name.startswith("_")]
    assert "headline" in methods
    for name in (*evalcore.__all__, *evalcore.charts.__all__, *methods):
        assert re.search(rf"[`.]{name}\b", page), name
    for name in evalcore.__all__:
        assert getattr(evalcore, name).__doc__
