import re
import shlex

import pytest
import typer

from loopsight.analysis import analyzer
from loopsight.comparison.checks import CHECKS
from loopsight.config import load_config
from loopsight.files import reader
from loopsight_cli.main import app
from tests.support.evaluated import as_json_line, evaluation
from tests.support.programs import ROOT

PAGES = [ROOT / "README.md", ROOT / "examples" / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def page(name):
    return (ROOT / "docs" / name).read_text()


def blocks(text, language):
    return [code for kind, code in FENCED.findall(text) if kind == language]


def anchors(path):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", path.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("path", PAGES, ids=lambda path: str(path.relative_to(ROOT)))
def test_links_lead_somewhere(path):
    for target, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", FENCED.sub("", path.read_text())
    ):
        linked = path.parent / target if target else path
        assert linked.exists()
        assert not anchor or anchor in anchors(linked)


def test_the_index_lists_every_page():
    listed = set(re.findall(r"\]\(([\w-]+\.md)\)", page("README.md")))
    assert listed == {path.name for path in ROOT.glob("docs/*.md")} - {"README.md"}


def test_getting_started_prints_what_it_shows(loopsight, tmp_path):
    (tmp_path / "notebooks").symlink_to(ROOT / "notebooks")
    _install, *commands = blocks(page("start.md"), "sh")
    for command, shown in zip(commands, blocks(page("start.md"), "text"), strict=True):
        printed = loopsight(*shlex.split(command)[1:]).out
        assert " ".join(shown.split()) in " ".join(printed.split())


def test_every_command_is_documented():
    for command in typer.main.get_command(app).commands:
        assert f"`{command}" in page("commands.md")


@pytest.mark.parametrize(
    ("command", "arguments"),
    [("local", "[FOLDER]..."), ("bill", "[FILE]..."), ("analyze", "{FILE}..."), ("show", "{ID}")],
)
def test_help_names_a_commands_arguments_plainly(loopsight, command, arguments):
    assert f"{command} [OPTIONS] {arguments} " in loopsight(command, "--help").out


def test_the_example_configuration_loads(tmp_path):
    (path := tmp_path / "loopsight.toml").write_text(blocks(page("configuration.md"), "toml")[0])
    assert load_config(path).prices["granite4.1:8b"].output == 0.2


def test_the_walk_to_a_proven_fix_runs_as_written(loopsight, tmp_path):
    (tmp_path / "notebooks").symlink_to(ROOT / "notebooks")
    loopsight("import", "notebooks/demo-traces.jsonl.gz")
    walk, printed = page("prove-a-fix.md"), ""
    for line in "".join(blocks(walk, "sh")).splitlines():
        if line.startswith("loopsight "):
            result = loopsight(*shlex.split(line)[1:])
            assert (line, result.code) == (line, 0)
            printed += result.out
    bill, causes, *whole, _failed_test = blocks(walk, "text")
    for sample in (bill, causes.splitlines()[0], *whole):
        assert " ".join(sample.split()) in " ".join(printed.split())


def test_the_workflow_for_pull_requests_writes_the_comment_shown(loopsight, tmp_path):
    walk = page("prove-a-fix.md")
    (tmp_path / "base.jsonl").write_text(as_json_line(evaluation(0)))
    (tmp_path / "change.jsonl").write_text(as_json_line(evaluation(100, failures=1, solved=22)))
    [command] = re.findall(r"run: loopsight (check .*) > comment.md", walk)

    result = loopsight(*shlex.split(command))

    assert result.code == 1
    assert result.out.startswith(blocks(walk, "markdown")[0])


def test_every_reason_for_a_verdict_is_documented():
    assert re.findall(r"^\| `(\w+)` \| [IR]", page("verdict.md"), re.MULTILINE) == [
        "different_services",
        *(check.reason for check in CHECKS),
    ]


@pytest.mark.parametrize("package", ["loopsight", "loopsight/analysis"])
def test_the_architecture_names_what_the_tree_holds(package):
    table = page("architecture.md").partition(f"| In `{package}/` |")[2].partition("\n\n")[0]
    named = re.findall(r"`([^`]+)`", " ".join(re.findall(r"^\|([^|]+)", table, re.MULTILINE)))
    held = [f"{init.parent.name}/" for init in (ROOT / package).glob("*/__init__.py")]
    held += [file.name for file in (ROOT / package).glob("[a-z]*.py")]
    assert sorted(named) == sorted(held)


def test_the_recipes_for_a_format_and_a_rule_work_together(loopsight, tmp_path, monkeypatch):
    recipes, made = page("architecture.md"), [{}, {}]
    for code, names in zip(blocks(recipes, "python"), made, strict=True):
        exec(code, names)
    monkeypatch.setattr(reader, "_VALUE_FORMATS", [*reader._VALUE_FORMATS, made[0]["FORMAT"]])
    monkeypatch.setattr(analyzer, "RULES", [*analyzer.RULES, made[1]["RULE"]])
    (tmp_path / "jobs.jsonl").write_text(blocks(recipes, "json")[0])

    assert "1. The agent calls `search` with an empty" in loopsight("analyze", "jobs.jsonl").out
