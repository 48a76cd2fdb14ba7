"""Which programs run tests, with which arguments they do not, and which programs only build."""

import re
from collections.abc import Callable, Iterable
from typing import Final

from pilothouse.core.proof.invocations import (
    PACKAGE_MANAGERS,
    Invocation,
    RecipeCall,
    invocations,
    recipe_call,
)

_RUNNERS: Final = frozenset(
    """pytest py.test unittest doctest nose2 nosetests trial behave jest vitest mocha _mocha ava tap
    tape jasmine uvu ctest rspec cucumber phpunit pest bats prove busted
    gotestsum""".split()  # noqa: SIM905 (As a list, it would take a line for each.)
)
# Programs that run tests when their operands, joined by spaces, start like this.
_SUBCOMMANDS: Final = {
    **dict.fromkeys(
        """go dotnet swift mix dart flutter zig bazel meson stack cabal lein sbt hatch rye pdm pixi
        composer playwright react-scripts ng manage.py django django-admin setup.py artisan rails
        forge task poe""".split(),  # noqa: SIM905 (As above.)
        "test",
    ),
    "cargo": "test|t|nextest (run|r)|llvm-cov|miri test",
    "deno": "(task )?test",
    "cypress": "run",
    "rake": "test|spec",
    "turbo": "(run )?test",
    "lerna": "run test",
    "nx": "test",
}
_GLOBAL_VALUE_OPTIONS: Final = "-C -Z --config --color --manifest-path"
_JAVASCRIPT_RUNNERS: Final = {"jest", "vitest", "ava", "playwright", "react-scripts"}
_WATCHERS: Final = {"watch", "entr", "nodemon", "watchexec"}

_WATCH_OPTION: Final = r"--watch(All|-all)?(=true)?|--looponfail|--ui|--continuous"
# With one of these, any runner only prints something, or only builds.
_NO_TESTS_OPTION: Final = (
    r"-h|--?help|--version|--collect-?only|--co|--fixtures|--markers|--setup-(only|plan)|--no-run"
    r"|--?list(=.*|-?[tT]ests|envs|-sessions)?|--show-?[cC]onfig|--show-only.*|--dry-run|--notest"
    r"|--init|--clearCache|-DskipTests(=true)?|-Dmaven\.test\.skip(=true)?"
)
# The same, for arguments that mean something else to another runner.
_NO_TESTS_ARGUMENTS: Final = {
    "pytest": r"-V+",
    "go": r"-[cn]",
    "ctest": r"-N",
    "make": r"-[nqt]|--just-print",
    "just": r"-[nls]|--show",
    "tox": r"-[la]v*|list|config|devenv",
    "nox": r"-l",
    "mocha": r"-w|-V",
    "ava": r"-w",
    "jest": r"-v",
    "vitest": r"-w|-v|watch|dev|list|init|bench",
}
_TEST_SCRIPT: Final = (
    r"(run[-_]?)?(all[-_]?|unit[-_]?)?(tests?|checks?)"
    r"|(run[-_])?tests?[-_.].+|.+[-_.](tests?|spec)"
)
_SCRIPT_SUFFIX: Final = r"\.(sh|bash|py|[cm]?[jt]s|rb|pl|php|lua|out)$"
_SYSTEM_FOLDERS: Final = ("/bin/", "/usr/bin/")
_TEST_RECIPE: Final = r"checks?|(.+[-_:])?(unit)?tests?([-_:].+)?"
_OTHER_RECIPE_WORDS: Final = r"watch|dev|ui|debug|update|fix|clean|setup|install|deps|build|serve"
_TEST_ENVIRONMENT: Final = r"^(py|\d)|test|unit|integration|cov"

_BUILDERS: Final = r"cmake|ninja|meson|tsc|javac|rustc|configure|(g?cc|[gc]\+\+|clang\+*)(-\d+)?"
_BUILD_SUBCOMMANDS: Final = {"build", "build_ext", "compile", "develop"}
_BUILD_TOOLS: Final = frozenset(
    """cargo go dotnet swift zig mix maturin setup.py mvn mvnw gradle
    gradlew""".split()  # noqa: SIM905 (As above.)
)

# These make a runner rewrite what the tests expect, so that they pass whatever the code does.
_REWRITING_OPTION: Final = (
    r"--?update([-_]?([sS]napshots?|goldens?))?(=.*)?|--snapshot-update|--test-update-snapshots"
    r"|--force-regen|--regen-all|--bless|--accept|--inline-snapshot=.*"
)
_REWRITING_VARIABLE: Final = (
    r"(UPDATE_(SNAP|GOLDEN|EXPECT)\w*|(SNAPSHOTS?|GOLDEN|INSTA)_UPDATE|BLESS)=.*"
    r"|(TRYBUILD|SNAPSHOTS)=overwrite"
)
_SIDE_EFFECT_TARGET: Final = r"install|deploy|publish|release|push|fmt|format|fix"
_TAKE_SEVERAL_TARGETS: Final = {"make", "gmake", "mvn", "mvnw", "gradle", "gradlew"}


def find_test_runs(command: str) -> list[Invocation]:
    """Returns the invocations in a command that run tests, and then end."""
    found = invocations(command)
    if any(invocation.program in _WATCHERS for invocation in found):
        return []
    return [invocation for invocation in found if is_test_run(invocation)]


def is_test_run(invocation: Invocation) -> bool:
    if is_watching(invocation) or _any_matches(_NO_TESTS_OPTION, invocation.arguments):
        return False
    no_tests = _NO_TESTS_ARGUMENTS.get(invocation.program)
    if no_tests and _any_matches(no_tests, invocation.arguments):
        return False

    if invocation.program in _RUNNERS:
        return True
    if subcommand := _SUBCOMMANDS.get(invocation.program):
        operands = " ".join(invocation.operands(_GLOBAL_VALUE_OPTIONS))
        return bool(re.match(rf"({subcommand})( |:|$)", operands))
    if decide := _SPECIAL_CASES.get(invocation.program):
        return decide(invocation)
    if call := recipe_call(invocation):
        return _recipe_runs_tests(call, invocation)
    return _is_test_script(invocation)


def is_watching(invocation: Invocation) -> bool:
    """Whether it waits for files to change, and so never ends."""
    if invocation.program in _WATCHERS:
        return True
    if invocation.program == "vitest" and invocation.arguments[:1] in (("watch",), ("dev",)):
        return True
    return _any_matches(_WATCH_OPTION, invocation.arguments)


def is_test_recipe(name: str) -> bool:
    """Whether a make target or an npm script of this name would run the tests once."""
    words = re.split(r"[-_:]", name)
    return bool(re.fullmatch(_TEST_RECIPE, name)) and not _any_matches(_OTHER_RECIPE_WORDS, words)


def is_build(invocation: Invocation) -> bool:
    """Whether it compiles the project, so that tests would see old code without it."""
    if _any_matches("-{0,2}install", invocation.arguments) or is_watching(invocation):
        return False
    if call := recipe_call(invocation):
        builds = r"all|(build|compile)([-_:].+)?|tsc"
        if call.tool == "make":
            builds += r"|.*[./].*|.*tests?([-_].*)?"  # A file, or a test program.
        names = [name for name in call.names if name != "clean"]
        is_default = call.tool == "make" and not call.names
        return is_default or (bool(names) and all(re.fullmatch(builds, name) for name in names))
    if invocation.program in _BUILD_TOOLS:
        return not _BUILD_SUBCOMMANDS.isdisjoint(invocation.operands()[:2])
    return bool(re.fullmatch(_BUILDERS, invocation.program))


def changes_files(argument: str, invocation: Invocation) -> bool:
    """Whether an argument makes a test run do more than test, such as rewrite its snapshots."""
    if argument == "-u":
        return invocation.program in _JAVASCRIPT_RUNNERS | PACKAGE_MANAGERS
    if invocation.program in _TAKE_SEVERAL_TARGETS and re.fullmatch(_SIDE_EFFECT_TARGET, argument):
        return argument in invocation.operands("-C -f -p -pl --tests")
    return bool(re.fullmatch(_REWRITING_OPTION, argument)) or rewrites_snapshots(argument)


def rewrites_snapshots(assignment: str) -> bool:
    return bool(re.fullmatch(_REWRITING_VARIABLE, assignment))


def _any_matches(pattern: str, words: Iterable[str]) -> bool:
    return any(re.fullmatch(pattern, word) for word in words)


def _recipe_runs_tests(call: RecipeCall, invocation: Invocation) -> bool:
    if call.tool != "npm":
        return any(map(is_test_recipe, call.names))
    name = call.names[0] if call.names else ""
    if name in _RUNNERS or name in _SUBCOMMANDS:
        # Where there is no such script, `yarn jest` runs the program.
        start = invocation.arguments.index(name) + 1
        return is_test_run(Invocation(name, invocation.arguments[start:]))
    # Among npm's scripts, `check` is nearly always the type checker or the linter.
    return any(is_test_recipe(name) and "test" in name for name in call.names)


def _is_test_script(invocation: Invocation) -> bool:
    if invocation.is_module:
        return bool(re.fullmatch(r"(.+\.)?(tests?|test_\w+)", invocation.program))
    if not invocation.script or invocation.script.startswith(_SYSTEM_FOLDERS):
        return False
    path = re.sub(_SCRIPT_SUFFIX, "", invocation.script)
    if re.search(r"(^|/)tests?/(run|all|index)$", path):
        return True
    return bool(re.fullmatch(_TEST_SCRIPT, path.rpartition("/")[2]))


def _selects_tests(invocation: Invocation) -> bool:
    """Whether tox or nox runs its default environments, or one that is named like tests."""
    names = ",".join(invocation.values_of(("-e", "-s", "--session", "--sessions")))
    return not names or any(re.search(_TEST_ENVIRONMENT, name) for name in names.split(","))


def _has_test_option(invocation: Invocation) -> bool:
    return "--test" in invocation.arguments


def _maven_runs_tests(invocation: Invocation) -> bool:
    return _any_matches("test|verify|package|surefire:test", invocation.operands("-pl -f -P"))


def _gradle_runs_tests(invocation: Invocation) -> bool:
    tasks = invocation.operands("-x --exclude-task -p --tests")
    return _any_matches(r"(.*:)?(check|test|\w+Test)", tasks)


_SPECIAL_CASES: Final[dict[str, Callable[[Invocation], bool]]] = {
    "tox": _selects_tests,
    "nox": _selects_tests,
    "node": _has_test_option,
    "tsx": _has_test_option,
    "mvn": _maven_runs_tests,
    "mvnw": _maven_runs_tests,
    "gradle": _gradle_runs_tests,
    "gradlew": _gradle_runs_tests,
}
