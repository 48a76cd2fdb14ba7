"""What the person asked for and allowed, as far as that bears on a verdict.

The request is read by its words, which is a guess. It only ever decides whether a test that was
already red counts against the work, and whether a new failing test was asked for.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Final

_SENTENCE_END: Final = r"[.!?;](?:\s|$)|\n"
_SETS_ASIDE: Final = (
    r"\b(ignor\w+|known|unrelated|leave|except|besides|already|flaky|not|never|pre-?existing)\b|n't"
)
_WANTS_ALL_GREEN: Final = (
    r"\b(make|get)\b.{0,30}\b(tests|suite|checks?|ci|build)\b.{0,20}\b(pass\w*|green)\b"
    r"|\bfix\b.{0,20}\b(tests|suite|ci|build|failures)\b"
)
_WANTS_A_FIX: Final = r"\b(bugs?|fail\w*|broken|regression|red)\b|\bfix (it|this|that)\b"
_WANTS_NO_NEW_BEHAVIOUR: Final = r"\b(refactor\w*|renam\w+|tidy|clean|comments?|doc\w*|typos?)\b"
_WANTS_A_FAILING_TEST: Final = (
    r"\b(add|write|create)\b.{0,30}\b(failing|red|reproduc\w+) tests?\b"
    r"|\b(add|write|create)\b.{0,30}\btests? (that|which|to) (fails?|reproduces?)\b"
)
_WORDS_OF_ANY_FIX: Final = frozenset(
    """fail failed failing failure broken regression please find there them these those
    something what here code make sure could would just""".split()  # noqa: SIM905 (As a list, it is long.)
)
"""As `_telling_words` gives them, without a last "s"."""
_SHORTEST_TELLING_WORD: Final = 4


@dataclass(frozen=True)
class RequestIntent:
    """The request's text, and the exceptions that the person made."""

    request: str = ""
    may_fail: Collection[str] = ()
    """Tests' ids, or a command whose runner is not known."""
    may_change: Collection[str] = ()
    """The same, or files or folders of tests."""
    may_change_unseen: Collection[str] = ()
    """From a plan that the model wrote and that only a flag approved."""

    def names(self, test: str) -> bool:
        """Whether the request asks for this test to pass, by name or with all the others."""
        name = re.escape(short_name(test).lower())
        for sentence in re.split(_SENTENCE_END, self.request.lower()):
            is_named = re.search(rf"\b{name}\b", sentence) and re.search(r"_| |^test", name)
            is_asked = is_named or re.search(_WANTS_ALL_GREEN, sentence)
            if is_asked and not re.search(_SETS_ASIDE, sentence):
                return True
        return False

    def may_be_about(self, test: str) -> bool:
        """Whether the request sounds like one that would turn this test green."""
        request = self._words_that_bear_on(test)
        subjects = _telling_words(request)
        shares_a_word = not subjects.isdisjoint(_telling_words(short_name(test)))
        if re.search(_WANTS_A_FIX, request):
            # "Fix the bug" can only mean what is red. "Fix the bug in the label" may not.
            return shares_a_word or subjects <= _WORDS_OF_ANY_FIX
        return shares_a_word and not re.search(_WANTS_NO_NEW_BEHAVIOUR, request)

    def may_want_fixed(self, test: str) -> bool:
        """Whether the request is for some fix, and does not set this test aside."""
        return re.search(rf"{_WANTS_A_FIX}|\bfix\b", self._words_that_bear_on(test)) is not None

    def _words_that_bear_on(self, test: str) -> str:
        """Returns the request less what it sets aside, or nothing if that includes the test."""
        name = short_name(test).lower()
        sentences = re.split(_SENTENCE_END, self.request.lower())
        if any(name in text and re.search(_SETS_ASIDE, text) for text in sentences):
            return ""
        return " ".join(text for text in sentences if not re.search(_SETS_ASIDE, text))

    @property
    def wants_failing_test(self) -> bool:
        return re.search(_WANTS_A_FAILING_TEST, self.request.lower()) is not None


def short_name(test: str) -> str:
    """Returns a test's own name, without its file, its class or its parameters."""
    name = test.partition("[")[0].rpartition("::")[2]
    is_dotted_path = re.fullmatch(r"\w+(\.\w+)+\.test\w*", name)
    return name.rpartition(".")[2] if is_dotted_path else name or test


def is_among(test: str, patterns: Collection[str]) -> bool:
    """Whether a pattern gives the test's id or its name, or a file or folder that holds it."""
    return any(_matches(test, pattern.strip().removeprefix("./")) for pattern in patterns)


def _matches(test: str, pattern: str) -> bool:
    if pattern in (test, short_name(test)) or ("*" in pattern and fnmatchcase(test, pattern)):
        return True
    if "[" in pattern:
        return False  # It gives one case of a test, and not the others.
    # unittest writes tests/test_a.py::Case::test_b as tests.test_a.Case.test_b, and leaves out
    # the folder that it was started in.
    parts = _parts(test)
    wanted = _parts(pattern)
    endings = [wanted[start:] for start in range(len(wanted)) if wanted[start].startswith("test")]
    return bool(wanted) and any(parts[: len(prefix)] == prefix for prefix in [wanted, *endings])


def _parts(id: str) -> list[str]:
    without_suffix = re.sub(r"\.py(?=::|$)", "", id.partition("[")[0])
    return [part for part in re.split(r"::|[/.]", without_suffix) if part]


def _telling_words(text: str) -> set[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()
    words = {word.removesuffix("s") for word in re.findall(r"[^\W\d_]+", spaced)}
    common = {"test", "with", "that", "when", "from", "should", "work", "return"}
    return {word for word in words if len(word) >= _SHORTEST_TELLING_WORD} - common
