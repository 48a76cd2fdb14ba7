from pilothouse.core.protocol.tool_traits import BUILT_IN_TRAITS, canonical_tool_name
from pilothouse.core.safety.rules import parse_rule


async def test_every_built_in_tool_has_a_row_of_traits_and_every_row_a_tool(bench):
    async with bench.open() as session:
        offered = set(session.engine.dispatcher.runtime.toolbox.names)
    optional = {name for name, traits in BUILT_IN_TRAITS.items() if traits.optional}
    assert offered | optional == set(BUILT_IN_TRAITS)


async def test_no_docstring_of_ours_reaches_the_model_in_a_schema(bench):
    async with bench.open() as session:
        specs = {spec.name: spec for spec in session.engine.dispatcher.runtime.toolbox.specs}
    schema = specs["plan_write"].schema
    assert "description" not in schema
    assert "description" not in schema["properties"]["tasks"]["items"]
    assert schema["properties"]["detail"]["description"] == "The approach, in Markdown"


def test_rules_and_agent_definitions_know_the_same_aliases():
    assert canonical_tool_name("MultiEdit") == "edit"
    assert str(parse_rule("MultiEdit(docs/**)", "deny")) == "edit(docs/**)"
    assert str(parse_rule("WebFetch(example.org)", "allow")) == "web_fetch(example.org)"
    assert canonical_tool_name("mcp__Shop__Tick") == "mcp__Shop__Tick"
