"""Reads the globs and the file types by which a model picks files."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath
from typing import Final

from pilothouse.core.base.errors import ToolError
from pilothouse.core.system.files import Files

_WILDCARDS: Final = frozenset("*?[{\\")
_STARTS_OF_A_PATH: Final = ("/", "./", "../", "~/")
_BRACKETS: Final = r"(?<!\\)\[+[^\]/]*\]+"
_ONE_OF_A_LIST: Final = r"(?:\{[^}]*\}|\[[^\]]*\]|[^\s,])+"
# The names are ripgrep's, which models know. Any other type is taken for a suffix.
_GLOBS_BY_TYPE: Final = {
    "c": "*.{c,h}",
    "clojure": "*.{clj,cljc,cljs}",
    "cmake": "{*.cmake,CMakeLists.txt}",
    "cpp": "*.{cpp,cc,cxx,hpp,hh,hxx,h,inl}",
    "csharp": "*.cs",
    "css": "*.{css,scss}",
    "docker": "*Dockerfile*",
    "elixir": "*.{ex,exs,eex,heex}",
    "erlang": "*.{erl,hrl}",
    "haskell": "*.{hs,lhs}",
    "html": "*.{html,htm,ejs}",
    "js javascript": "*.{js,jsx,mjs,cjs,vue}",
    "julia": "*.jl",
    "kotlin": "*.{kt,kts}",
    "make": "{Makefile,makefile,GNUmakefile,*.mk,*.mak}",
    "md markdown": "*.{md,mdx,markdown}",
    "objc": "*.{m,h}",
    "ocaml": "*.{ml,mli}",
    "perl": "*.{pl,pm,t}",
    "protobuf": "*.proto",
    "py python": "*.{py,pyi}",
    "r": "*.{r,R,Rmd}",
    "ruby": "{*.rb,*.gemspec,Gemfile,Rakefile}",
    "rust": "*.rs",
    "sh shell": "*.{sh,bash,zsh,ksh}",
    "tf terraform": "*.{tf,tfvars}",
    "ts typescript": "*.{ts,tsx,mts,cts}",
    "yaml": "*.{yaml,yml}",
}


def glob_of_type(file_type: str) -> str:
    name = file_type.lower().lstrip("*.")
    globs = (glob for names, glob in _GLOBS_BY_TYPE.items() if name in names.split())
    return next(globs, f"*.{name}")


def split_globs(text: str) -> list[str]:
    """Returns the globs in a list such as `*.js, *.{ts,tsx} !*.d.ts`."""
    return re.findall(_ONE_OF_A_LIST, text)


def follow_named_folders(pattern: str, folder: Path, files: Files) -> tuple[Path, str]:
    """Moves the folders that a pattern starts with to `folder`. Returns that, and the rest."""
    if "/" not in pattern:
        return folder, pattern
    is_path = pattern.startswith(_STARTS_OF_A_PATH)
    parts = list(PurePosixPath(pattern).parts)
    if pattern.endswith("/") or not parts:
        parts.append("**")
    if parts[0] == "~":
        parts[0] = str(files.home)
    start = folder
    while len(parts) > 1:
        child = files.resolve(str(folder / parts[0]))
        is_named = os.path.isdir(child) or (is_path and _WILDCARDS.isdisjoint(parts[0]))  # noqa: PTH112
        if not is_named:
            break
        folder = child
        del parts[0]
    if folder == start and not is_path and not pattern.endswith("/"):
        return folder, pattern
    return folder, "./" + "/".join(parts)


def glob_matcher(patterns: Sequence[str], names: Sequence[str]) -> Callable[[str], bool]:
    """Returns a test of relative paths. A pattern that starts with `!` leaves paths out.

    Brackets that occur in one of `names`, as in `app/[slug]/page.tsx`, stand for themselves.
    """
    from wcmatch import glob

    def escaped_if_a_name(brackets: re.Match[str]) -> str:
        text = brackets[0]
        return glob.escape(text) if any(text in name for name in names) else text

    def anchored(pattern: str) -> str:
        pattern = re.sub(_BRACKETS, escaped_if_a_name, pattern)
        return pattern.removeprefix("./") if "/" in pattern.rstrip("/") else f"**/{pattern}"

    wanted = [anchored(pattern) for pattern in patterns if not pattern.startswith("!")]
    unwanted = [anchored(pattern[1:]).rstrip("/") for pattern in patterns if pattern[:1] == "!"]
    unwanted += [f"{pattern}/**" for pattern in unwanted]
    flags = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.CASE
    try:
        return glob.compile(wanted or ["**"], flags=flags, exclude=unwanted or None).match
    except Exception as error:  # The library's error for too many alternatives is private.
        raise ToolError(f"The glob cannot be used ({error}). Simplify it.") from error
