"""The search by keywords, which finds tools, skills and agents."""

import pytest

from pilothouse.core.base.keywords import NAME_WEIGHT, SearchField, keyword_scores


def finds(query, text, **options):
    return bool(keyword_scores(query, {"it": [SearchField(text)]}, **options))


@pytest.mark.parametrize("by_prefix", [False, True])
@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("request", "getPullRequest"),
        ("pullRequest", "open_request"),
        ("fixing", "Fix a bug"),
        ("boxes", "a box"),
        ("天气", "查询天气预报"),
        ("Straße", "strasse"),
        ("STRASSE", "Straße"),
    ],
)
def test_case_endings_and_missing_spaces_make_no_difference(query, text, by_prefix):
    assert finds(query, text, by_prefix=by_prefix)


@pytest.mark.parametrize(
    ("query", "text"), [("migrate", "Migrations"), ("git", "github"), ("pdf", "导出pdf文件")]
)
def test_the_start_of_a_word_is_enough_only_on_request(query, text):
    assert finds(query, text, by_prefix=True)
    assert not finds(query, text)


def test_the_middle_of_a_word_is_never_enough():
    assert not finds("git", "digit", by_prefix=True)


def test_a_filler_is_passed_over_only_if_it_is_named():
    assert finds("mcp", "mcp-builder")
    assert not finds("mcp", "mcp-builder", fillers={"mcp"})


@pytest.mark.parametrize("by_prefix", [False, True])
def test_a_name_and_a_rare_word_count_for_more(by_prefix):
    things = {
        "common": [SearchField("deploy")],
        "rare": [SearchField("zeppelin")],
        "named": [SearchField("deploy", NAME_WEIGHT), SearchField("deploy")],
        "other": [SearchField("yacht")],
    }
    scores = keyword_scores("deploy zeppelin", things, by_prefix=by_prefix)
    assert scores["named"] > scores["rare"] > scores["common"]
    assert "other" not in scores
