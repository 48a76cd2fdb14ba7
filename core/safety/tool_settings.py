"""The settings files in which tools also keep tokens.

Hiding such a file would change what the tool does: npm would use the public registry, and run the
install scripts that the user switched off. So a sandboxed command gets it without the tokens. A
value that only names a variable, as `${NPM_TOKEN}` does, is no token, and stays.
"""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Final, Literal, NamedTuple, assert_never

from pilothouse.core.safety.toolchains import expand_folder

Syntax = Literal["lines", "properties", "xml"]
"""A token's line is dropped. Builds fail on a missing property or element, so those are kept."""

_MACOS_SETTINGS: Final = "~/Library/Application Support"
_FILES: Final[tuple[tuple[str, Syntax, str], ...]] = (
    ("~/.npmrc", "lines", "NPM_CONFIG_USERCONFIG"),
    ("$NPM_CONFIG_USERCONFIG", "lines", "NPM_CONFIG_USERCONFIG"),
    ("$npm_config_userconfig", "lines", "npm_config_userconfig"),
    ("$XDG_CONFIG_HOME/pnpm/rc", "lines", ""),
    ("$XDG_CONFIG_HOME/pnpm/auth.ini", "lines", ""),
    ("~/.yarnrc", "lines", ""),
    ("~/.yarnrc.yml", "lines", ""),
    ("~/.bunfig.toml", "lines", ""),
    ("~/.pip/pip.conf", "lines", "PIP_CONFIG_FILE"),
    ("$XDG_CONFIG_HOME/pip/pip.conf", "lines", "PIP_CONFIG_FILE"),
    (f"{_MACOS_SETTINGS}/pip/pip.conf", "lines", "PIP_CONFIG_FILE"),
    ("$PIP_CONFIG_FILE", "lines", "PIP_CONFIG_FILE"),
    ("$XDG_CONFIG_HOME/uv/uv.toml", "lines", ""),
    ("$UV_CONFIG_FILE", "lines", "UV_CONFIG_FILE"),
    ("$XDG_CONFIG_HOME/pypoetry/config.toml", "lines", ""),
    ("$XDG_CONFIG_HOME/pdm/config.toml", "lines", ""),
    ("~/.condarc", "lines", "CONDARC"),
    ("$CARGO_HOME/config", "lines", ""),
    ("$CARGO_HOME/config.toml", "lines", ""),
    ("$XDG_CONFIG_HOME/go/env", "lines", "GOENV"),
    (f"{_MACOS_SETTINGS}/go/env", "lines", "GOENV"),
    ("~/.bundle/config", "lines", "BUNDLE_USER_CONFIG"),
    ("~/.gemrc", "lines", "GEMRC"),
    ("$GRADLE_USER_HOME/gradle.properties", "properties", ""),
    ("~/.m2/settings.xml", "xml", ""),
    ("~/.nuget/NuGet/NuGet.Config", "xml", ""),
)
"""Each file, its syntax, and the variable that has its tool read another file in its place."""
_MAX_BYTES: Final = 1 << 20
_HIDDEN: Final = "hidden-by-the-sandbox"

_SECRET_NAME: Final = (
    r"(?:token|password|passwd|passphrase|secret|(?<![a-z])_auth|authident|[._]pass|pwd"
    r"|(?:api|access|private|secret|signing|gpr|publish)[._-]?key|^key)"
)
# npm puts a registry's address, which may have a port, before the name.
_SETTING: Final = (
    r"""\s*(?:[#;]\s*)?["']?(//\S*:)?(?P<name>[\w.@-]+)["']?(\s*[=:]\s*|\s+)(?P<value>\S.*)"""
)
_BUNDLER_HOST: Final = r"BUNDLE_\w+__\w+: \"?[^\s:/]+:[^\s/]+|BUNDLE_\w+__(COM|ORG|IO|NET|DEV):"
_INLINE_SECRET: Final = (
    r"""(?i)([{,]\s*[\w-]*(?:token|password|authident)\s*[=:]\s*)(["'])(?!\$).*?\2"""
)
_USER_IN_ADDRESS: Final = r"""(?i)(https?://)(?![^\s/@]*\$\{)[^\s/"'<>]+@"""
_XML_SECRETS: Final = (
    r"(?is)(<[\w.-]*(?:password|passphrase|token|secret|api[._-]?key)>)(?!\s*\$\{)"
    r"(?:<!\[CDATA\[.*?\]\]>|[^<])+",
    r"(?i)(<name>[\w-]*(?:authorization|token|key)</name>\s*<value>)(?![^<]*\$\{)[^<]+",
    r'(?i)(key="[\w.]*password"\s+value=")(?!%)[^"]+',
)
_ONLY_A_VARIABLE: Final = r"""["']?\$(\{[\w.]+(\?|:?-)?\}|[A-Z_]+)["']?\s*"""


class SettingsFile(NamedTuple):
    """One tool's settings, which may not exist."""

    path: Path
    syntax: Syntax
    variable: str

    def without_tokens(self) -> bytes | None:
        """Returns the content with no token in it, or None if there is none to take out."""
        try:
            if not self.path.is_file() or self.path.stat().st_size > _MAX_BYTES:
                return None
            text = self.path.read_bytes().decode(errors="surrogateescape")
        except OSError:
            return None
        cleaned = _remove_tokens(text, self.syntax)
        return None if cleaned == text else cleaned.encode(errors="surrogateescape")


def settings_files(environ: Mapping[str, str], home: Path) -> tuple[SettingsFile, ...]:
    files = {}
    for template, syntax, variable in _FILES:
        if path := expand_folder(template, environ, home):
            files[path] = SettingsFile(path, syntax, variable)
    return tuple(files.values())


def _remove_tokens(text: str, syntax: Syntax) -> str:
    text = re.sub(_USER_IN_ADDRESS, r"\1", text)
    match syntax:
        case "lines":
            text = re.sub(_INLINE_SECRET, rf"\1\2{_HIDDEN}\2", text)
            lines = text.splitlines(keepends=True)
            return "".join(line for line in lines if not _sets_secret(line))
        case "properties":
            # A backslash at the end of a line continues the value, as for a signing key.
            lines = re.findall(r"(?:.*\\\r?\n)*.*\n?", text)
            return "".join(map(_property_without_secret, lines))
        case "xml":
            for pattern in _XML_SECRETS:
                text = re.sub(pattern, rf"\1{_HIDDEN}", text)
            return text
        case _:
            assert_never(syntax)


def _sets_secret(line: str) -> bool:
    return bool(_secret_setting(line) or re.match(_BUNDLER_HOST, line))


def _property_without_secret(line: str) -> str:
    setting = _secret_setting(line)
    return f"{line[: setting.start('value')]}{_HIDDEN}\n" if setting else line


def _secret_setting(line: str) -> re.Match[str] | None:
    setting = re.match(_SETTING, line)
    if not setting or re.fullmatch(_ONLY_A_VARIABLE, setting["value"]):
        return None
    return setting if re.search(f"{_SECRET_NAME}$", setting["name"], re.IGNORECASE) else None
