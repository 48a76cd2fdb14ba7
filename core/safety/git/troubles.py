"""Names the cause of a git command's failure, where the general advice on denials would mislead."""

import re
from typing import Final

from pilothouse.core.safety.git.grants import GitGrant

_SIGN_IN_FAILED: Final = (
    r"(?i)permission denied \(publickey|host key verification failed|could not read username"
    r"|fatal: authentication failed"
)
_UNREACHABLE: Final = r"^(fatal: unable to access|ssh: (Could not resolve|connect to))"
_SIGNING_FAILED: Final = r"gpg failed to sign|^Couldn't (load public key|sign message)"
_LACKS_LARGE_FILE: Final = r"smudge filter lfs failed"
_LACKS_OBJECT: Final = r"could not fetch \w+ from promisor remote"
_LACKS_KEYRING: Final = r"(?i)^gpg: (keyblock resource|fatal: .*(create|trustdb))"


def git_trouble(line: str, grant: GitGrant | None) -> str:
    """Returns advice on one line of output, or "". `grant` is that of the command."""
    had_network = grant is not None and bool(grant.of_kind("remote"))
    if grant and had_network and grant.credentials and re.search(_SIGN_IN_FAILED, line):
        return (
            "Git had the person's own credentials, but cannot prompt for a password or a host's "
            "key. More access will not help. Ask them to run it once, or to unlock their key."
        )
    if had_network and re.search(_UNREACHABLE, line):
        return "Git had the network, so more access will not help."
    if grant and re.search(_SIGNING_FAILED, line):
        return (
            "The person's signing program ran outside the sandbox, and failed. It cannot prompt "
            "here, so ask them to unlock their key. Do not turn signing off unasked."
        )
    if not had_network and re.search(_LACKS_LARGE_FILE, line):
        return (
            "Git LFS has to download a file, and this command had no network. Run "
            "`git lfs fetch REMOTE REF`, see what `git status` says was changed, and try again."
        )
    if not had_network and re.search(_LACKS_OBJECT, line):
        return 'This is a partial clone, and git has to download objects. Set access to "full".'
    if re.search(_LACKS_KEYRING, line):
        return 'The sandbox hides the keyring. To verify a signature, set access to "full".'
    return ""
