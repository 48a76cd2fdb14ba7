"""How a patch of several files is shown."""

from support.screen import at_the_workbench
from support.script import call, calls, says

PATCH = """*** Begin Patch
*** Update File: cart.py
*** Move to: shop.py
-total = 1
+total = 2
*** Delete File: old.txt
*** Add File: new.txt
+fresh
*** End Patch"""


async def test_the_question_and_the_transcript_show_each_files_diff(bench):
    bench.put("cart.py", "total = 1\n")
    bench.put("old.txt", "stale\n")
    script = calls(call("apply_patch", input=PATCH)), says("Patched.")
    rows = "Moved to shop.py.", "+ total = 2", "Deleted.", "- stale", "+ fresh"
    async with at_the_workbench(bench, *script, opening="go", approval="ask") as person:
        await person.is_asked("Apply this patch?")
        assert [row for row in rows if row not in person.screen] == []
        await person.press("enter")
        await person.sees("Patched.")
        await person.sees("apply_patch cart.py, old.txt, new.txt")
        assert [row for row in rows if row not in person.screen] == []
