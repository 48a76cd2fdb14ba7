"""The verdict on a working tree, with no model: which check runs, and on what terms."""

from pathlib import Path

import pytest

from pilothouse.core.base.errors import UserError
from pilothouse.core.engine.verify import verify
from support import shop

PLAN = f"""\
# Discounts

## Implementation Items
- `I-001`: Take off the discount.
- `I-002`: Tell the staff.

## Verifier Checklist
- [ ] `VC-001` covers `I-001`; pass condition: the tests pass; run: `{shop.CHECK}`"""


@pytest.fixture(autouse=True)
def _shop(bench):
    shop.open_shop(bench)


def make(bench, edit):
    path = bench.root / edit.arguments["path"]
    path.write_text(path.read_text().replace(edit.arguments["old"], edit.arguments["new"]))


async def outcome_of(bench, access=None, **given):
    return await verify(bench.launch(model=None, base_url=None, **given), print, access=access)


def with_plan(bench, more=""):
    bench.put("PLAN.md", PLAN + more)
    return Path("PLAN.md")


@pytest.mark.parametrize("with_sandbox", [True, False])
async def test_a_fix_is_proved_by_the_check_that_is_found(bench, with_sandbox):
    bench.put("AGENTS.md", f"Run the tests with `{shop.CHECK}`.\n")
    make(bench, shop.FIX)
    proof = (await outcome_of(bench, sandbox=with_sandbox)).proof
    assert (proof.verdict, proof.cautions) == ("proved", ())
    assert [check.command for check in proof.checks] == [shop.CHECK]


async def test_an_old_failure_is_only_mentioned_and_a_new_one_fails(bench):
    make(bench, shop.REFACTOR)
    outcome = await outcome_of(bench, check=shop.CHECK)
    assert (outcome.proof.verdict, outcome.shortfall) == ("checked", "")
    assert outcome.proof.old_failures == ("test_total::Total::test_discount",)
    make(bench, shop.BREAK_LABEL)
    outcome = await outcome_of(bench, check=shop.CHECK)
    assert outcome.proof.failing == ("test_total::Total::test_label",)
    assert outcome.shortfall and "3 USD" in outcome.output


async def test_a_plan_gives_its_checks_its_unchecked_tasks_and_the_tests_that_may_change(bench):
    bench.configure('check = "false"')
    make(bench, shop.BEND_RED_TEST)
    assert (await outcome_of(bench, plan=with_plan(bench))).proof.verdict == "failing"
    proof = (await outcome_of(bench, plan=with_plan(bench, "; may change: test_total.py"))).proof
    assert (proof.verdict, proof.checks[0].id) == ("checked", "VC-001")
    assert [(one.kind, one.text[:5]) for one in proof.cautions] == [("unchecked_task", "I-002")]


async def test_the_option_beats_the_plan(bench):
    proof = (await outcome_of(bench, plan=with_plan(bench), check="test -f total.py")).proof
    assert [check.command for check in proof.checks] == ["test -f total.py"]


async def test_a_plan_whose_check_cannot_fail_is_refused(bench):
    plan = bench.put("PLAN.md", PLAN.replace(shop.CHECK, "make || true"))
    with pytest.raises(UserError, match="VC-001 cannot fail"):
        await outcome_of(bench, plan=plan)


async def test_a_plan_cannot_leave_the_sandbox_by_itself(bench, sandbox):
    make(bench, shop.FIX)
    plan = with_plan(bench, "; access: full")
    with pytest.raises(UserError, match="add --access full"):
        await outcome_of(bench, plan=plan, access="network")
    assert (await outcome_of(bench, plan=plan, access="full")).proof.verdict == "proved"


async def test_the_projects_own_check_needs_trust(bench):
    bench.put(".pilothouse/config.toml", 'check = "touch ran"')
    await outcome_of(bench, check="test -f total.py")
    bench.configure('check = "test -f total.py"')
    await outcome_of(bench)
    assert not (bench.root / "ran").exists()
    await outcome_of(bench, trust=True)
    assert (bench.root / "ran").exists()


async def test_in_a_subfolder_the_check_runs_there_and_the_whole_tree_counts(bench):
    make(bench, shop.FIX)
    folder = bench.put("docs/guide.md").parent
    proof = (await outcome_of(bench, cwd=folder, check=f"cd .. && {shop.CHECK}")).proof
    assert (proof.verdict, proof.file_count) == ("proved", 2)


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"check": "off"}, "nothing to run: the check is off"),
        ({"check": "nonesuch"}, "cannot run: .*not found"),
        ({"check": "make || true"}, "is no check"),
        ({"check": "make", "deny": "bash(make)"}, "may not run"),
    ],
)
async def test_a_check_that_says_nothing_is_an_error_and_no_verdict(bench, given, said):
    make(bench, shop.FIX)
    with pytest.raises(UserError, match=said):
        await outcome_of(bench, **given)


async def test_the_variables_of_a_git_hook_do_not_reach_the_check(bench):
    bench.environ |= {"GIT_INDEX_FILE": ".git/index", "GIT_DIR": ".git"}
    proof = (await outcome_of(bench, check='test -z "$GIT_INDEX_FILE$GIT_DIR"')).proof
    assert proof.verdict == "checked"
