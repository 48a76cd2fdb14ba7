import pytest

from support.script import bash, call

SOURCES = {
    "a.py": "def weigh(x):\n    return x\n"
    "class Cart:\n    @cached\n    def total(self):\n        return weigh(1)\n",
    "a.js": "export const weigh = (x) =>\n  x\n"
    "class Cart {\n\n  total() {\n    return weigh(1) } }\n",
    "a.tsx": "function weigh(x: number) {\n  return <b/> }\n"
    "class Cart {\n\n  total = () => {\n    return weigh(1) } }\n",
    "a.ts": "function weigh(x: number) {\n  return x }\n"
    "abstract class Cart {\n\n  total(): number {\n    return weigh(1) } }\n",
    "a.go": "package a; func weigh(x int) int {\n\treturn x }\n"
    "type Cart struct{}\n\nfunc (c *Cart) total() int {\n\treturn weigh(1) }\n",
    "a.rs": "fn weigh(x: u8) -> u8 {\n    x }\n"
    "impl<T> Cart<T> {\n\n    fn total(&self) {\n        assert!(weigh(1)) } }\n",
}


def code(action, **more):
    return call("code", action=action, **more)


@pytest.mark.parametrize("name", SOURCES)
async def test_outline_source_callers_and_callees(bench, name):
    bench.put(name, "\ufeff" + SOURCES[name].replace("\n", "\r\n"))
    asked = [code(action, symbol="Cart.total") for action in ("source", "callees")]
    run = await bench.use(code("outline", path=name), code("callers", symbol="weigh"), *asked)
    outline, callers, source, callees = run.outputs
    assert outline.startswith("1-2 ")
    assert "weigh" in outline
    assert "-6 " in outline
    assert f"{name}:6 in Cart.total" in callers
    assert "matched by name" in callers
    assert "\n6\t" in source
    assert "\n2\t" not in source
    assert f"weigh (line 6), in {name}" in callees
    assert [path.name for path in bench.root.iterdir()] == [name]


async def test_a_change_by_any_means_shows_at_once(bench):
    bench.put("a.py", "def f():\n    return 1\n")
    ask = code("source", symbol="f")
    changes = call("edit", path="a.py", old="1", new="2"), bash("sed s/2/3/ a.py > b.py; rm a.py")
    run = await bench.use(ask, changes[0], ask, changes[1], ask)
    assert [(out[:4], out[-1]) for out in run.outputs[::2]] == [
        ("a.py", "1"),
        ("a.py", "2"),
        ("b.py", "3"),
    ]


async def test_the_map_ranks_by_use_keeps_to_its_budget_and_obeys_rules(bench):
    bench.put("z/core.py", "def used(a, b):\n    pass\n")
    bench.put("private/p.py", "def hidden():\n    pass\n")
    for number in range(40):
        bench.put(f"m{number}.py", f"def lonely_{number}():\n    used(1, 2); hidden()\n")
    run = await bench.use(code("map", tokens=100), code("map", path="z"), deny="read(private)")
    assert run.outputs[0].split("\n")[1:3] == ["z/core.py", "  1 def used(a, b)"]
    assert len(run.outputs[0]) <= 350
    assert "hidden" not in run.outputs[0]
    assert "lonely" not in run.outputs[1]


@pytest.mark.parametrize("on", [True, False])
async def test_a_large_file_gives_its_outline_unless_the_graph_is_off(bench, on):
    bench.put("a.py", "".join(f"def f{n}():\n" + "    pass\n" * 99 for n in range(50)))
    run = await bench.use(
        call("read", path="a.py"), call("read", path="a.py", offset=101, limit=1), code_graph=on
    )
    assert ("101-200 def f1()" in run.outputs[0]) == on
    assert run.outputs[1].startswith("101\tdef f1")
    assert ("outline" in str(bench.server.requests[0].body)) == on


async def test_a_decorator_counts_as_a_call(bench):
    bench.put("a.py", "@traced\ndef f(): pass\n@lib.traced\nclass C: pass\n")
    bench.put("a.ts", "class C {\n  @traced\n  m() {}\n  @lib.traced n() {} }\n")
    bench.put("a.rs", "#[lib::traced]\nfn f() {}\n#[traced(skip)]\nfn g() {}\n")
    run = await bench.use(code("callers", symbol="@traced"))
    places = [row.split()[0].rstrip(":") for row in run.outputs[0].split("\n")[1:]]
    assert places == ["a.py:1", "a.py:3", "a.rs:1", "a.rs:3", "a.ts:2", "a.ts:4"]


async def test_the_map_leaves_out_minified_code(bench):
    bench.put("app.js", "function render() {}\n")
    bench.put("short.min.js", "function $(e){}")
    for number in range(3):
        bench.put(f"page{number}.js", "$(1); e(2)\n")
    bench.put("bundle.js", "/* licence\n*/\n" + "function e(t){return t(1)}" * 40)
    run = await bench.use(code("map"))
    assert run.outputs[0].split("\n")[1:] == ["app.js", "  1 function render()"]


async def test_a_name_may_start_with_its_module(bench):
    bench.put("src/paint/ui.py", "def style(): pass\nclass Pen:\n    def style(self): pass\n")
    bench.put("src/other.py", "def style(): pass\n")
    bench.put("lib/reply.js", "res.style = function () {}\n")
    bench.put("lib/Page.tsx", "function style() {}\n")
    cases = {
        "paint.style": "src/paint/ui.py style",
        "paint.ui.Pen.style": "src/paint/ui.py Pen.style",
        "src/other.py:style": "src/other.py style",
        "lib/Page.tsx:style": "lib/Page.tsx style",
        "crate::other::style": "src/other.py style",
        "res.style": "lib/reply.js style",
        "Brush.style": "[Found by the name style alone. It may not be that of Brush.]",
    }
    run = await bench.use(*(code("source", symbol=name) for name in cases))
    assert [output.split("\n")[0] for output in run.outputs] == list(cases.values())
    assert all("\n\n" not in output for output in run.outputs[:-1])
