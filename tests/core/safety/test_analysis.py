"""No command here is ever run, except by the last test, in a scratch folder."""

import shlex
import subprocess
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pilothouse.core.safety.analysis import analyse
from pilothouse.core.safety.destructive import Places
from pilothouse.core.safety.policy import Policy
from pilothouse.core.safety.rules import parse_rule
from support.policies import effect_of
from support.samples import FULL

HOME = Path("/home/someone")
PLACES = Places(HOME / "shop", HOME / "shop", HOME, (Path("/tmp"),))


def verdict(command, level="auto", reach="sandboxed", **rules):
    parsed = [parse_rule(text, effect) for effect, text in rules.items()]
    return effect_of(Policy(level, parsed, PLACES), command, reach)


READS = [
    "git status 2>&1 | head",
    "git -C sub log --oneline -5",
    "git branch -a",
    "ls -la && cat a; wc -l < a",
    "grep -rn 'a > b' . 2>/dev/null | sort | uniq -c",
    "find . -name '*.py' | xargs wc -l",
    "sed -n 1,20p a",
    "awk '{print $1}' a",
    'echo "$(pwd)" >&2',
    "for f in a b; do cat $f; done",
    "timeout 5 cat a",
    "bash -c 'ls'",
    "cat <<'E'\n$(touch b)\nE",
    "LC_ALL=C sort a",
    "git -c color.ui=never diff",
    "sed -n '/a/{n;p;}' a",
    """awk '{print $1 " | " $2}' a""",
]
CHANGES = [
    "echo hi > a.md",
    "echo hi >> a",
    "echo hi &> a",
    "echo hi >| a",
    "cat <> b",
    "ls | tee a",
    "find . -delete",
    "find . -exec touch b ';'",
    "sort -o a a",
    "sort --out=a a",
    "uniq a b",
    "sed -i s/a/b/ a",
    "sed -n 'w b' a",
    "awk '{print > \"b\"}' a",
    """awk '/"/ {print > "b"}' a""",
    """awk '{print "a" | "tee b"}' a""",
    "sed -n '/a/{w b' -e '}' a",
    "sed -n -e p -e 'w b' a",
    "sed 's|a|b|w b' a",
    "rg --pre ./x y",
    "git diff --output=a",
    "git -c core.pager=x log",
    "git branch new",
    "git config user.name x",
    "git stash",
    "echo $(touch b)",
    "echo `touch b`",
    "cat <(touch b)",
    "cat <<E\n$(touch b)\nE",
    "echo ${a:-$(touch b)}",
    "ls; touch b",
    "ls\ntouch b",
    "(ls) > b",
    "{ ls; } > b",
    "ls && ls > b",
    "./ls",
    "PATH=. ls",
    "env LD_PRELOAD=x ls",
    "$cmd",
    "ls() { touch b; }; ls",
    "echo touch b | sh",
    "ls | xargs rm",
    "sort $option a",
    "echo 'open",
    "python3 -c 'print(1)'",
]


@pytest.mark.parametrize("command", READS + CHANGES)
def test_only_what_is_known_to_change_nothing_is_read_only(command):
    assert analyse(command).reads_only == (command in READS)


@pytest.mark.parametrize(
    "command",
    [
        "rm -rf ~",
        'rm -fr "$HOME"/*',
        "sudo rm -r /",
        "cd .. && rm -rf shop",
        "rm -rf .",
        "rm -rf *",
        "rm -rf .git",
        "rm -rf .[!.]*",
        "rm -rf ~/Documents",
        "find ~ -delete",
        "chmod -R 777 /",
        "dd if=a of=/dev/sda",
        "git push --force",
        "git push origin +main",
        "git -C repo push -uf origin main",
        "git reset --hard HEAD~1",
        "git checkout -- .",
        "git restore a",
        "git clean -fdx",
        "git stash drop",
        "bash -c 'ls; git reset --hard'",
    ],
)
def test_a_destructive_command_asks_at_every_level_and_past_a_wide_rule(command):
    assert {verdict(command, level, allow="bash") for level in ("ask", "edits", "auto")} == {"ask"}


@pytest.mark.parametrize(
    "command",
    [
        "rm -rf build node_modules",
        "rm -rf /tmp/scratch",
        "rm *.pyc",
        "find . -name '*.pyc' -delete",
        "git push -u origin feature",
        "git reset --soft HEAD~1",
        "git restore --staged a",
        "git clean -n",
        "git checkout -b fix",
        "echo 'rm -rf ~'",
        "git commit -m 'git push --force'",
    ],
)
def test_ordinary_clearing_up_does_not_ask(command):
    assert verdict(command) == "allow"


def test_a_rule_for_the_very_command_lifts_the_question():
    assert verdict("git clean -fd", allow="bash(git clean -fd)") == "allow"


@pytest.mark.parametrize(
    ("command", "rules", "effect"),
    [
        ("git fetch && git clean -fd", {"deny": "bash(git clean)", "allow": "bash"}, "deny"),
        ("git -C repo push", {"ask": "bash(git push)"}, "ask"),
        ("/usr/bin/git --no-pager 'pu'sh", {"deny": "bash(git push *)"}, "deny"),
        ("git $verb", {"deny": "bash(git push *)"}, "ask"),
        ("git log --grep push", {"deny": "bash(git push *)"}, "allow"),
        ("rm -fr build", {"deny": "bash(rm -rf *)"}, "deny"),
        ("echo x > docs/a.md", {"deny": "edit(docs/**)"}, "deny"),
    ],
)
def test_the_strictest_verdict_wins(command, rules, effect):
    assert verdict(command, **rules) == effect


@pytest.mark.parametrize(
    ("command", "effect"),
    [
        ("npm test", "allow"),
        ("npm test -- a 2>&1 | tail", "allow"),
        ("npm testing", "ask"),
        ("npm test; npm publish", "ask"),
        ("npm test $(make)", "ask"),
        ("npm test > ~/.bashrc", "ask"),
        ("./npm test", "ask"),
        ("NODE_OPTIONS=x npm test", "ask"),
    ],
)
def test_an_allow_rule_covers_only_what_it_names(command, effect):
    assert verdict(command, "edits", "full", allow="bash(npm test *)") == effect


ENCLOSING = [
    "ls && {}",
    "{} || true",
    "ls; {}",
    "ls | {}",
    "( {} )",
    "echo $( {} )",
    'echo "$( {} )"',
    "cat <( {} )",
    "if true; then {}; fi",
    "for a in 1; do {}; done",
    "{{ {}; }} 2>/dev/null",
]
QUOTING = {"bash -c {}": 1, "eval {}": 1, "env A=1 sh -c {}": 2, "nohup timeout 5 bash -lc {}": 3}
"""With how many wrappers each one adds."""
MOST_WRAPPERS_READ = 8


def nested(command, layers):
    for layer in layers:
        command = layer.format(shlex.quote(command) if layer in QUOTING else command)
    return command


@given(st.lists(st.sampled_from([*ENCLOSING, *QUOTING]), max_size=4))
@example(["nohup timeout 5 bash -lc {}"] * 4)
def test_no_nesting_hides_a_command(layers):
    command = nested("git push", layers)
    assert not analyse(command).reads_only
    effect = verdict(command, deny="bash(git push *)")
    may_be_too_deep = sum(QUOTING.get(layer, 0) for layer in layers) > MOST_WRAPPERS_READ
    assert effect == "deny" or (may_be_too_deep and effect == "ask")


@given(st.text(max_size=40) | st.text("ls $(){}[]<>|&;'\"`\\\n#=-", max_size=25))
def test_any_text_gets_a_verdict(command):
    assert verdict(command, deny="bash(git push *)") in ("allow", "ask", "deny")


PIECES = ["echo", "cat", "ls", "sort", "a", "b", "touch", "-o"] * 3
PIECES += [*"><|&;()'\"`#\n\\", "$(", "2>", "<<", "${"]


@settings(max_examples=5000 if FULL else 400)
@given(st.lists(st.tuples(st.sampled_from(PIECES), st.sampled_from(["", " ", " "])), max_size=7))
def test_what_is_judged_read_only_changes_nothing_when_bash_runs_it(tmp_path_factory, pieces):
    command = "echo " + "".join(piece + gap for piece, gap in pieces)
    if analyse(command).reads_only:
        folder = tmp_path_factory.mktemp("run")
        subprocess.run(["bash", "-c", command], cwd=folder, input=b"", capture_output=True)
        assert not list(folder.iterdir())
