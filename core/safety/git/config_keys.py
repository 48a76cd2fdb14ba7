"""The keys of git's config that the model may set. Any other may make git run a program.

This lists what is harmless, because each version of git, and each tool that keeps its settings
there, adds keys that run something.
"""

import re
from typing import Final

_HARMLESS_KEYS: Final = r"""
    (user|author|committer)\.(name|email) | user\.useconfigonly
  | branch\..+\.(remote|pushremote|merge|rebase|description)
  | branch\.(autosetupmerge|autosetuprebase|sort)
  | remote\..+\.(url|pushurl|fetch|push|tagopt|prune|prunetags|promisor|partialclonefilter)
  | remote\.pushdefault
  | submodule\..+\.(url|active|branch|ignore|shallow) | submodule\.(active|recurse)
  | core\.(autocrlf|eol|safecrlf|filemode|ignorecase|symlinks|quotepath|longpaths|whitespace
          |abbrev|commentchar|precomposeunicode|logallrefupdates|repositoryformatversion|bare
          |sparsecheckout|sparsecheckoutcone|untrackedcache|preloadindex)
  | extensions\.(worktreeconfig|partialclone|objectformat|refstorage|relativeworktrees)
  | (advice|color|column|index|status|rerere|pack|log)\.[\w.]+
  | pull\.(rebase|ff) | push\.(default|autosetupremote|followtags) | fetch\.(prune|prunetags)
  | merge\.(ff|conflictstyle|renames|renamelimit|autostash)
  | rebase\.(autosquash|autostash|updaterefs)
  | diff\.(algorithm|renames|renamelimit|noprefix|colormoved|context|submodule)
  | init\.defaultbranch | tag\.sort | commit\.(verbose|cleanup) | gc\.auto | http\.postbuffer
  | (commit|tag)\.gpgsign
  | lfs\.repositoryformatversion | lfs\..+\.(access|locksverify)
"""
# A remote helper, such as `ext::`, or what ssh would take for an option.
_ADDRESS_THAT_RUNS: Final = r"\s*(-|[\w+.-]+::|[\w+]+://-)"
_HARMLESS_FOR_ONE_COMMAND: Final = (
    r"(?i)protocol\.file\.allow=.*|protocol\.version=.*|credential\.helper="
    r"|core\.(pager=(cat)?|editor=(true|:)|hookspath=/dev/null|fsmonitor=false)"
)


def is_harmless(key: str, value: str = "") -> bool:
    if key.lower().endswith("url") and re.match(_ADDRESS_THAT_RUNS, value):
        return False
    return bool(re.fullmatch(_HARMLESS_KEYS, key, re.VERBOSE | re.IGNORECASE))


def is_harmless_once(setting: str) -> bool:
    """Whether `git -c SETTING` makes git run nothing that it would not run anyway."""
    key, _, value = setting.partition("=")
    return is_harmless(key, value) or bool(re.fullmatch(_HARMLESS_FOR_ONE_COMMAND, setting))
