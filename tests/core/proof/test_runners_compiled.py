"""Results from the real `go test` and `cargo test`."""

import pytest

from support import toolchains
from support.runs import Project, read

GO_CART = r"""
    package cart
    import ("fmt"; "testing")
    func TestAdds(t *testing.T) { fmt.Print("--- PASS: TestPrinted (0.00s)\nno line end") }
    func TestQuiet(t *testing.T) {}
    func TestLater(t *testing.T) { t.Skip("not yet") }
    func TestTotal(t *testing.T) {
        t.Run("whole", func(t *testing.T) { t.Parallel() })
        t.Run("half up", func(t *testing.T) {
            t.Parallel()
            t.Error("off by one\n--- FAIL: TestLogged (0.00s)")
        })
    }
"""
RUST_LIBRARY = """
    /// ```
    /// assert_eq!(shop::one(), 1);
    /// ```
    pub fn one() -> i32 { 1 }

    #[cfg(test)]
    mod tests {
        #[test] fn adds() {}
        #[test] #[should_panic] fn refuses() { panic!() }
        #[test] #[ignore = "not yet"] fn later() {}
        #[test] fn rounds() {
            println!("test printed ... ok");
            println!("test result: ok. 4 passed; 0 failed; 0 ignored; 0 measured");
            panic!("off by one");
        }
    }
"""


@pytest.fixture
def module(tmp_path):
    project = Project(tmp_path)
    project.environ |= toolchains.go()
    project.put("go.mod", "module shop\ngo 1.19\n")
    project.put("bare/bare.go", "package bare\n")
    return project


@pytest.fixture
def crate(tmp_path):
    project = Project(tmp_path)
    project.environ |= toolchains.cargo()
    project.put("Cargo.toml", '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n')
    return project


def go_test(package, body):
    return f'package {package}\nimport ("os"; "testing")\nvar _ = os.Exit\n{body}\n'


def test_go_is_read_in_each_of_its_forms(module):
    module.put("cart/cart_test.go", GO_CART)
    module.put("broken/a_test.go", go_test("broken", "func TestA(t *testing.T) { missing() }"))
    module.put("dies/a_test.go", go_test("dies", "func TestA(t *testing.T) { os.Exit(3) }"))
    module.put("check.sh", "go test -vet=off ./...")
    named = module.run("sh check.sh")
    for run in (named, module.run("go test -vet=off -json ./...")):
        assert run.results.outcomes == {
            "shop/cart::TestAdds": "passed",
            "shop/cart::TestQuiet": "passed",
            "shop/cart::TestLater": "skipped",
            "shop/cart::TestTotal": "failed",
            "shop/cart::TestTotal/whole": "passed",
            "shop/cart::TestTotal/half_up": "failed",
            "shop/dies::TestA": "failed",
        }
        assert run.results.load_errors == ("shop/broken",)
        assert run.results.reasons["shop/cart::TestTotal/half_up"] == "off by one"
    assert "undefined: missing" in named.results.reasons["shop/broken"]
    assert "TestQuiet" not in named.shown
    assert "=== RUN   TestA\nFAIL\tshop/dies" in named.shown.replace("exit status 3\n", "")

    as_given = module.run_as_given("go test -vet=off ./cart")
    assert as_given.results.failures == ["shop/cart::TestTotal", "shop/cart::TestTotal/half_up"]


def test_go_with_nothing_to_run_has_no_pass(module):
    module.put("cart/a_test.go", go_test("cart", "func TestA(t *testing.T) {}"))
    assert module.run("go test -vet=off -run Nothing ./...").counts == (0, 0, 0)
    as_given = module.run_as_given("go test -vet=off ./...")
    assert as_given.counts == (1, 0, 0)
    assert not as_given.results.names_every_test


def test_flags_that_go_has_saved_still_hold_and_a_build_stays_quiet(module):
    module.put("tagged/a.go", "//go:build extra\n\npackage tagged\n")
    module.run_as_given("go env -w GOFLAGS=-tags=extra")
    run = module.run("go build ./tagged")
    assert (run.exit_code, run.output) == (0, b"")


def test_cargo_goes_on_past_a_binary_that_fails(crate):
    crate.put("src/lib.rs", RUST_LIBRARY)
    crate.put("tests/dies.rs", "#[test] fn a() {}\n#[test] fn b() { std::process::abort() }")
    run = crate.run("cargo test -q --color always -- --test-threads 1")
    assert run.results.outcomes == {
        "shop::tests::adds": "passed",
        "shop::tests::refuses": "passed",
        "shop::tests::later": "skipped",
        "shop::tests::rounds": "failed",
        "tests/dies.rs::a": "passed",
        "tests/dies.rs::b": "failed",
        "src/lib.rs::one (doc)": "passed",
    }
    assert run.counts == (4, 2, 1)
    assert run.results.reasons["shop::tests::rounds"] == "off by one"
    assert "tests::adds" not in run.shown

    as_given = crate.run_as_given("cargo test -q --lib")
    assert as_given.counts == (2, 1, 1)
    assert as_given.results.failures == ["tests::rounds"]
    last_lines = b"\n".join(as_given.output.split(b"\n")[-7:])
    assert read(last_lines).results.failures == ["tests::rounds"]


def test_cargo_with_no_tests_and_with_tests_that_do_not_compile(crate):
    crate.put("src/lib.rs", "")
    assert crate.run("cargo test --lib").counts == (0, 0, 0)
    crate.put("tests/broken.rs", "#[test] fn a() { shop::missing() }")
    results = crate.run("cargo test").results
    assert results.load_errors == ("tests/broken.rs",)
    assert "cannot find function `missing`" in results.reasons["tests/broken.rs"]
    crate.put("src/lib.rs", "nonsense")
    assert crate.run("cargo build").results is None
