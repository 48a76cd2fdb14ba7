"""The docs: their examples run, their links lead somewhere, and they list every setting."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from pilothouse.core.settings.launch import Launch
from pilothouse.core.settings.loading import load_settings
from pilothouse.core.settings.schema import Settings
from support.script import call, calls, child, delegate, says, write

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def printed_by(bench, code):
    bench.configure(f'model = "compat/mock"\nbase_url = "{bench.server.url}"')
    argv = [sys.executable, "-W", "error", "-c", code]
    done = subprocess.run(argv, cwd=bench.root, env=bench.environ, capture_output=True, text=True)
    assert done.stderr == ""
    return done.stdout


def test_the_example_with_a_tool_and_a_question_runs(bench, server):
    def save(request):
        return calls(write("stock.txt", request.messages[-1].text))

    server.will(calls(call("stock", item="tea")), save, says("Saved."))
    first, _ = examples("python.md", "python")
    assert printed_by(bench, first) == "calling stock\ncalling write\ndone Saved.\n"
    assert (bench.root / "stock.txt").read_text() == "12"


def test_the_example_script_runs_the_example_workflow(bench, server):
    bench.put("lint.yaml", examples("agents.md", "yaml")[0].replace("ruff check", "ls"))
    server.child("that break E501", says('["src/a.py"]'))
    server.child("Fix E501 in src/a.py", calls(write("src/a.py")), says("Fixed."))
    server.child("Review these", says("Fine."))
    _, second = examples("python.md", "python")
    assert printed_by(bench, second) == "done Fine.\n"


async def test_the_example_agent_and_command_load(bench, server):
    bench.put(".pilothouse/agents/a.md", examples("agents.md", "markdown")[0])
    bench.put(".pilothouse/commands/bug.md", examples("your-set-up.md", "markdown")[0])
    session = await bench.use(delegate(child("a", "migrator")), prompt="/bug 7")
    assert "Read bug 7" in server.requests[0].text
    assert "ANTHROPIC_API_KEY" in session.outputs[0]


async def test_the_example_test_passes(bench):
    (code,) = examples("../CONTRIBUTING.md", "python")
    names = {"calls": calls, "says": says, "write": write}
    exec(code, names)
    await names["test_a_refusal_and_its_reason_reach_the_model"](bench)


@pytest.mark.parametrize("page", ["agents.md", "hooks.md", "mcp.md", "models.md"])
def test_the_examples_of_settings_load(bench, page):
    for text in examples(page, "toml"):
        bench.configure(text)
        assert load_settings(Launch(bench.root, bench.environ), bench.root).settings != Settings()


def test_every_setting_is_listed():
    page = (ROOT / "docs/settings.md").read_text()
    assert [name for name in Settings.model_fields if not re.search(f"`{name}[`.]", page)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for name, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        titles = re.findall(r"(?m)^#+ (.*)", target.read_text().lower()) if heading else [""]
        anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
        assert heading in anchors
