"""Root has no privileges in the sandbox, so there a file's mode counts for root too."""

import os


def is_permitted_by_mode(status: os.stat_result, group_bit: int, others_bit: int) -> bool:
    """Whether the file is our own, or its mode has the bit that applies to us."""
    if status.st_uid == os.geteuid():
        return True
    in_our_group = status.st_gid in (os.getegid(), *os.getgroups())
    return bool(status.st_mode & (group_bit if in_our_group else others_bit))
