"""Installs a wheel and a git URL outside the checkout, and uses each from someone's project."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))

from support.bench import Bench  # noqa: E402
from support.script import call, calls, says, write  # noqa: E402
from support.server import ModelServer  # noqa: E402


def run(*argv, **options):
    done = subprocess.run(argv, capture_output=True, text=True, stdin=subprocess.DEVNULL, **options)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, argv))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def build_sources(folder):
    """Returns what pip is to install. It builds from a copy, to leave the checkout clean."""
    copy = Bench(folder, None)
    skipped = shutil.ignore_patterns(".git", ".venv", ".*_cache", "__pycache__", "*.egg-info")
    shutil.copytree(ROOT, copy.root, symlinks=True, ignore=skipped, dirs_exist_ok=True)
    copy.commit_all()
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", folder, copy.root)
    return {"wheel": next(folder.glob("*.whl")), "git": f"git+{copy.root.as_uri()}"}


def install_and_use(source, folder):
    run(sys.executable, "-m", "venv", folder / "venv")
    run(folder / "venv/bin/pip", "install", "--no-compile", source)
    server = ModelServer()
    bench = Bench(folder, server)
    # The program must never import the project's modules in place of its own.
    for name in ("core/__init__.py", "tui/__init__.py", "themes.py", "pilothouse.py", "mcp.py"):
        bench.put(name, "raise SystemExit('The project was imported.')\n")

    def pilothouse(*argv):
        return run(folder / "venv/bin/pilothouse", *argv, cwd=bench.root, env=bench.environ)

    assert "--csv" in pilothouse("demo", "--headless")
    server.will(calls(call("read", path="core/__init__.py"), write("core/new.py")), says("Done."))
    assert pilothouse("run", *bench.model_options, "Add a module") == "Done.\n"
    assert (bench.root / "core/new.py").exists()
    assert not server.rejections
    server.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name, source in build_sources(Path(scratch)).items():
            folder = Path(scratch, name)
            folder.mkdir()
            install_and_use(source, folder)
            print(f"The {name} install works")
