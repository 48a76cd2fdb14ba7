"""Compares a golden copy with the present. Only additions are allowed.

Each function yields one line for each change that could break a user, with its place.
"""

WORDING = {"title", "description"}
NAMED_SCHEMAS = {"$defs", "properties"}
ALTERNATIVES = {"anyOf", "oneOf"}
LOWER_BOUNDS = {"minimum", "exclusiveMinimum", "minLength", "minItems"}
UPPER_BOUNDS = {"maximum", "exclusiveMaximum", "maxLength", "maxItems"}
HARMLESS_TO_ADD = WORDING | NAMED_SCHEMAS | {"default", "required", "examples", "deprecated"}
HARMLESS_TO_DROP = WORDING | LOWER_BOUNDS | UPPER_BOUNDS | {"required"}


def interface_breaks(old, new, place=""):
    """Compares two descriptions of the flags, or of the Python API."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        yield from changed(old, new, place)
        return
    for key, before in old.items():
        here = f"{place}/{key}"
        if key not in new:
            yield f"{here} was removed"
        elif key == "choices" and isinstance(before, list) and isinstance(new[key], list):
            yield from removed(before, new[key], here)
        elif key == "required" and before is True:
            continue  # What was required may become optional.
        else:
            yield from interface_breaks(before, new[key], here)
    for key, added in new.items():
        if key not in old and isinstance(added, dict) and added.get("required") is True:
            yield f"{place}/{key} is newly required"


def schema_breaks(old, new, place=""):
    """Compares two JSON Schemas. A keyword that has no rule here must stay as it is."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        yield from changed(old, new, place)
        return
    old = with_const_as_enum(old)
    new = with_const_as_enum(new)
    for keyword in sorted(old.keys() - new.keys() - HARMLESS_TO_DROP):
        yield f"{place}/{keyword} was removed"
    for keyword in sorted(new.keys() - old.keys() - HARMLESS_TO_ADD):
        yield f"{place}/{keyword} is a new restriction"
    for name in new.get("required", []):
        if name not in old.get("required", []):
            yield f"{place}/properties/{name} is newly required"
    for keyword in sorted((old.keys() & new.keys()) - WORDING - {"required"}):
        here = f"{place}/{keyword}"
        if keyword == "default" and "$ref" in old:
            # The default of a nested object spells out its properties, the new ones too.
            yield from interface_breaks(old[keyword], new[keyword], here)
        else:
            yield from keyword_breaks(keyword, old[keyword], new[keyword], here)


def keyword_breaks(keyword, old, new, place):
    if keyword in NAMED_SCHEMAS:
        yield from removed(old, new, place)
        for name in sorted(old.keys() & new.keys()):
            yield from schema_breaks(old[name], new[name], f"{place}/{name}")
    elif keyword in ALTERNATIVES:
        yield from alternative_breaks(old, new, place)
    elif keyword in ("items", "additionalProperties", "propertyNames"):
        yield from schema_breaks(old, new, place)
    elif keyword == "enum":
        yield from removed(old, new, place)
    elif keyword == "discriminator":
        yield from interface_breaks(old, new, place)
    elif not is_looser_bound(keyword, old, new):
        yield from changed(old, new, place)


def alternative_breaks(old, new, place):
    """A union may gain a kind of object. Gaining a plain type, such as null, changes its type."""
    for before in old:
        if not any(is_kept(before, after) for after in new):
            yield f"{place} lost {before}"
    for after in new:
        if "$ref" not in after and not any(is_kept(before, after) for before in old):
            yield f"{place} gained {after}"


def is_kept(old, new):
    return not list(schema_breaks(old, new))


def is_looser_bound(keyword, old, new):
    if keyword in LOWER_BOUNDS:
        return new < old
    return keyword in UPPER_BOUNDS and new > old


def with_const_as_enum(schema):
    """A choice of one value is printed as `const`, and as `enum` once it gains a second."""
    if "const" not in schema:
        return schema
    rewritten = dict(schema)
    rewritten["enum"] = [rewritten.pop("const")]
    return rewritten


def removed(old, new, place):
    for name in old:
        if name not in new:
            yield f"{place}/{name} was removed"


def changed(old, new, place):
    if old != new:
        yield f"{place} changed from {old!r} to {new!r}"
