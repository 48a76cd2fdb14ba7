"""A verdict as Markdown."""

from markdown_it import MarkdownIt

from pilothouse.core.protocol.proof import Caution, CheckedBy, ProofFile
from pilothouse.core.session.proof_report import proof_markdown
from support.verdicts import CAUTION, DIFF, TEST, failing, prose_only, proved, unchecked


def test_the_files_come_first_then_the_evidence_then_what_is_not_proved():
    text = proof_markdown(proved(cautions=(CAUTION,), old_failures=("test_old",)))
    parts = ["## ✓ Proved", "`total.py` +7 −2", f"- `{TEST}`", "214 passed", "### Not proved"]
    parts += [CAUTION.text, f"```diff\n{DIFF}\n```", "`test_old`"]
    places = [text.index(part) for part in parts]
    assert places == sorted(places)


def test_only_a_proof_or_a_change_to_prose_leaves_nothing_unproved():
    assert "Not proved" not in proof_markdown(proved()) + proof_markdown(prose_only())
    assert "90 != 81" in proof_markdown(failing()).partition("Not proved")[2]
    assert "No check" in proof_markdown(unchecked()).partition("Not proved")[2]


def test_outside_text_stays_text():
    markup = "` ```\n# <b>[x](y)</b> | ![z](w)"
    proof = failing(
        summary=markup,
        reasons=(markup,),
        proved_by=(markup,),
        old_failures=(markup,),
        cautions=(Caution(kind="flaky", text=markup, diff=markup),),
        files=(ProofFile(path=markup, added=1, removed=0),),
        checks=(CheckedBy(id=markup, command=markup, source="plan", ok=False),),
    )
    page = MarkdownIt("commonmark").enable("table").render(proof_markdown(proof))
    assert not any(tag in page for tag in ("<b>", "<a ", "<img", "<h1"))
    assert page.count("<td>") == 5
