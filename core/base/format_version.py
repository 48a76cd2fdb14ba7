"""The `version` of a file that people write or edit by hand."""

import re


def version_number(value: object) -> int | None:
    """Reads `1`, `"1"`, `1.0` and `"v1"` alike. Returns None for what is no version."""
    found = re.fullmatch(r"v?([1-9]\d{0,8})(\.0+)*", str(value).strip(), re.IGNORECASE)
    return int(found[1]) if found else None


def version_problem(value: object, current: int) -> str | None:
    """Returns why this release cannot read such a file, as words that follow its name."""
    number = version_number(value)
    if number is None:
        return f"has the version {value!r}, and there is no such format. Set it to {current}."
    if number > current:
        return f"is for a newer Pilothouse (version {number}). Upgrade to use it."
    return None
