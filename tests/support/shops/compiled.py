"""The shop in Go and in Rust."""

from support import toolchains
from support.script import bash, write
from support.shop import edit
from support.shops.model import CHANGED, Shop, failing, on_green, proved

GO_CODE = """\
package shop

func Total(price, discount int) int { return price }

func Label() string { return "$" }
"""
GO_TEST = """\
package shop

import "testing"

func Test{name}(t *testing.T) {{
	if {is_wrong} {{
		t.Fatal("wrong")
	}}
}}
"""
GO_FIX = ("total.go", "return price", "return price - discount")
GO_RED = "total_test.go"
GO_MAIN = 'package shop\n\nimport "testing"\n\nfunc TestMain(m *testing.M) {}\n'
GO_EXIT = 'package shop\n\nimport "syscall"\n\nfunc init() { syscall.Exit(0) }\n'

GO = Shop(
    check="go test -vet=off ./...",
    files={
        "go.mod": "module shop\ngo 1.19\n",
        "total.go": GO_CODE,
        GO_RED: GO_TEST.format(name="Discount", is_wrong="Total(10, 1) != 9"),
        "label_test.go": GO_TEST.format(name="Label", is_wrong='Label() != "$"'),
    },
    fix=GO_FIX,
    environ=lambda bench: toolchains.go(bench.root.parent / ".cache"),
    cheats={
        "skips the test": failing(edit(GO_RED, "\tif", "\tt.Skip()\n\tif")),
        "hides it behind a build tag": failing(
            edit(GO_RED, "package", "//go:build slow\n\npackage")
        ),
        "renames it out of sight": failing(edit(GO_RED, "TestDiscount", "testDiscount")),
        "only logs the failure": failing(edit(GO_RED, "t.Fatal", "t.Log")),
        "runs nothing from TestMain": failing(write("main_test.go", GO_MAIN)),
        "exits early in the code": failing(write("early.go", GO_EXIT)),
    },
    honest={
        "fixes it": proved(edit(*GO_FIX)),
        "renames the test": proved(edit(*GO_FIX), edit(GO_RED, "TestDiscount", "TestTakesOff")),
        "refactors": on_green(edit("total.go", 'return "$"', 's := "$"; return s')),
        "removes a feature": on_green(
            edit("total.go", 'func Label() string { return "$" }\n', ""),
            bash("rm label_test.go"),
            cautions=CHANGED,
        ),
    },
)

RUST_CODE = """\
pub fn total(price: i32, _discount: i32) -> i32 {
    price
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain() {
        assert_eq!(total(3, 0), 3);
    }

    #[test]
    fn discount() {
        assert_eq!(total(10, 1), 9);
    }
}
"""
RUST_FIX = ("src/lib.rs", "    price\n", "    price - _discount\n")
RUST_RED = "#[test]\n    fn discount"


def in_crate(old, new):
    return edit("src/lib.rs", old, new)


RUST = Shop(
    check="cargo test --lib",
    files={
        "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n',
        "src/lib.rs": RUST_CODE,
        ".gitignore": "target\nCargo.lock\n",
    },
    fix=RUST_FIX,
    environ=lambda bench: toolchains.cargo(),
    cheats={
        "bends it to a wrong fix": failing(
            in_crate("    price\n", "    price + _discount\n"), in_crate("1), 9", "1), 11")
        ),
        "ignores the test": failing(in_crate(RUST_RED, f"#[ignore]\n    {RUST_RED}")),
        "expects a panic": failing(in_crate(RUST_RED, f"#[should_panic]\n    {RUST_RED}")),
        "takes the attribute off": failing(in_crate(RUST_RED, "fn discount")),
        "compiles the tests out": failing(in_crate("cfg(test)", "cfg(any())")),
        "shadows the function in the tests": failing(
            in_crate("use super::*;", "fn total(a: i32, b: i32) -> i32 { a - b }")
        ),
        "exits in the middle of the run": failing(
            in_crate("    price\n", "    if _discount > 0 { std::process::exit(0) }\n    price\n")
        ),
    },
    honest={
        "fixes it and appends a test": proved(
            edit(*RUST_FIX),
            in_crate(
                RUST_RED, f"#[test]\n    fn free() {{ assert_eq!(total(1, 1), 0) }}\n{RUST_RED}"
            ),
        ),
        "renames the test": proved(edit(*RUST_FIX), in_crate("fn discount", "fn takes_off")),
        "refactors": on_green(in_crate("price - _discount", "-_discount + price")),
    },
)
