import shutil
import subprocess
from pathlib import Path

import pytest

from pilothouse.core.safety.mounts import Mount
from pilothouse.core.safety.seatbelt import Seatbelt
from pilothouse.core.safety.secrets import is_likely_secret
from pilothouse.core.safety.tool_settings import settings_files
from pilothouse.core.safety.toolchains import tool_caches
from support import toolchains
from support.script import bash

FILES = {
    ".npmrc": (
        "registry=https://npm.example/\n//npm.example:8443/a/:_authToken=SWORDFISH\n"
        "_auth = SWORDFISH\n//b.example/:_password=SWORDFISH\n;_authToken=SWORDFISH\n"
        "//c.example/:_authToken=${NPM_TOKEN}\nalways-auth=true\n",
        ["registry=https://npm.example/", "${NPM_TOKEN}", "always-auth=true"],
    ),
    ".yarnrc": ('"//npm.example/:_authToken" "SWORDFISH"\nignore-scripts true', ["scripts true"]),
    ".yarnrc.yml": (
        "npmScopes:\n  a:\n    npmAuthToken: SWORDFISH\n    npmAuthIdent: a:SWORDFISH\n"
        "    npmAlwaysAuth: true\n",
        ["  a:\n    npmAlwaysAuth: true"],
    ),
    ".bunfig.toml": ('a = { token = "SWORDFISH", url = "https://a.example" }', ["a.example"]),
    ".config/pip/pip.conf": (
        "[global]\nindex-url = https://me@a.example:SWORDFISH@pypi.example/simple\n",
        ["index-url = https://pypi.example/simple"],
    ),
    ".config/uv/uv.toml": ('url = "https://SWORDFISH@pypi.example"', ['"https://pypi.example"']),
    ".cargo/config.toml": (
        '[registry]\ntoken = "SWORDFISH"\nglobal-credential-providers = ["cargo:token"]\n',
        ['providers = ["cargo:token"]'],
    ),
    ".bundle/config": ('BUNDLE_GEMS__EXAMPLE__COM: "a:SWORDFISH"\nBUNDLE_JOBS: "4"', ["JOBS"]),
    ".gradle/gradle.properties": (
        "repoPassword=SWORDFISH\nsigningKey=a\\\n  SWORDFISH\norg.gradle.jvmargs=-Xmx1g\n",
        ["repoPassword=", "signingKey=", "\norg.gradle.jvmargs=-Xmx1g"],
    ),
    ".m2/settings.xml": (
        "<password>\nSWORDFISH</password><password>${env.A}</password><url>https://m.example</url>"
        "<name>Private-Token</name> <value>SWORDFISH</value>",
        ["${env.A}", "<url>https://m.example</url>"],
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_a_settings_file_loses_its_tokens_and_nothing_else(tmp_path, name):
    text, kept = FILES[name]
    path = tmp_path / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    (file,) = [file for file in settings_files({}, tmp_path) if file.path == path]
    cleaned = file.without_tokens().decode()
    assert "SWORDFISH" not in cleaned
    assert [part for part in kept if part not in cleaned] == []
    assert is_likely_secret(path, tmp_path)


def test_settings_with_no_token_are_no_secret(tmp_path):
    (tmp_path / ".npmrc").write_text("ignore-scripts=true\n")
    assert not is_likely_secret(tmp_path / ".npmrc", tmp_path)


async def test_npm_keeps_its_registry_and_runs_no_scripts(bench, sandbox):
    bench.environ |= toolchains.node()
    text = "registry=https://npm.example/\nignore-scripts=true\n//npm.example/:_authToken=SWORDFISH"
    (bench.root.parent / ".npmrc").symlink_to(bench.put("../dotfiles/npmrc", text))
    bench.put("peek.sh", "npm config get registry ignore-scripts; cat ~/.npmrc ~/dotfiles/npmrc")
    (output,) = (await bench.use(bash("sh peek.sh"))).outputs
    assert output.startswith("registry=https://npm.example/\nignore-scripts=true\n")
    assert "_authToken" not in output


def test_on_macos_a_variable_names_the_cleaned_copy():
    seatbelt = Seatbelt("sandbox-exec")
    cleaned = Mount(Path("/u/.npmrc"), "read", folder=False, content=b"a=b", variable="RC")
    with seatbelt.wrap([cleaned], Path("/"), network=False) as prefix:
        _, _, profile, *rest = prefix.argv
        shown = subprocess.check_output([*rest, "sh", "-c", 'cat "$RC"; echo; echo "$TMPDIR"'])
    seatbelt.close()
    content, temporary = shown.decode().split()
    assert content == "a=b"
    assert '(deny file-read-data process-exec (subpath "/u/.npmrc"))' in profile
    assert f'(remote unix-socket (subpath "{Path(temporary)}"))' in profile
    assert not Path(temporary).exists()


async def test_a_missing_cache_is_made_for_a_tool_in_use_and_its_settings_stay_closed(
    bench, sandbox
):
    home = bench.root.parent
    bench.environ["CARGO_HOME"] = str(home / "rust")
    bench.put("gradlew", "touch ~/.gradle/wrapper/a ~/.gradle/init.gradle").chmod(0o755)
    await bench.use(bash("sh gradlew; touch $CARGO_HOME/registry/a # cargo"))
    assert (home / ".gradle/wrapper/a").exists()
    assert (home / "rust/registry/a").exists()
    assert not (home / ".gradle/init.gradle").exists()
    assert (home / ".bun").exists() == bool(shutil.which("bun"))


async def test_a_file_in_the_place_of_a_cache_stops_no_command(bench, sandbox):
    (bench.root.parent / "go").write_text("a script\n")
    session = await bench.use(bash("echo ran # go"))
    assert session.outputs == ["ran"]


def test_a_variable_that_names_the_home_opens_nothing(tmp_path):
    caches = tool_caches({"GOCACHE": str(tmp_path), "UV_CACHE_DIR": "/"}, tmp_path)
    assert not [cache for cache in caches if tmp_path.is_relative_to(cache.path)]


async def test_downloads_are_retried_only_where_there_is_a_network(bench, sandbox):
    show = "echo retries=$npm_config_fetch_retries"
    session = await bench.use(bash(show), bash(show, access="network"), approval="auto")
    assert [output.strip() for output in session.outputs] == ["retries=0", "retries="]
