"""For each language, the tree-sitter patterns that say what is a definition and what is a call.

The captures are `@definition` with its `@name`, `@owner` for the receiver of a method that is
written outside its type, and `@call` for a name that is called. A decorator counts as a call.
"""

from typing import Final

_ECMASCRIPT: Final = """
(function_declaration name: (_) @name) @definition
(generator_function_declaration name: (_) @name) @definition
(class_declaration name: (_) @name) @definition
(method_definition name: (_) @name) @definition
(variable_declarator name: (identifier) @name
    value: [(arrow_function) (function_expression) (class)]) @definition
(pair key: (property_identifier) @name value: [(arrow_function) (function_expression)]) @definition
(assignment_expression left: (member_expression property: (_) @name)
    right: [(arrow_function) (function_expression)]) @definition
(call_expression function: [(identifier) @call (member_expression property: (_) @call)])
(decorator [(identifier) @call (member_expression property: (_) @call)])
(new_expression constructor: [(identifier) @call (member_expression property: (_) @call)])
"""
_TYPESCRIPT: Final = """
(abstract_class_declaration name: (_) @name) @definition
(interface_declaration name: (_) @name) @definition
(type_alias_declaration name: (_) @name) @definition
(enum_declaration name: (_) @name) @definition
(internal_module name: (_) @name) @definition
(function_signature name: (_) @name) @definition
(method_signature name: (_) @name) @definition
(abstract_method_signature name: (_) @name) @definition
(public_field_definition name: (_) @name value: (arrow_function)) @definition
"""
_JSX_ELEMENTS: Final = """
([(jsx_opening_element name: (identifier) @call)
    (jsx_self_closing_element name: (identifier) @call)]
    (#match? @call "^[A-Z]"))
(jsx_opening_element name: (member_expression property: (_) @call))
(jsx_self_closing_element name: (member_expression property: (_) @call))
"""
_JAVASCRIPT_FIELDS: Final = """
(field_definition property: (_) @name value: (arrow_function)) @definition
"""
QUERIES: Final = {
    "python": """
        (function_definition name: (_) @name) @definition
        (class_definition name: (_) @name) @definition
        (call function: [(identifier) @call (attribute attribute: (_) @call)])
        (decorator [(identifier) @call (attribute attribute: (_) @call)])
    """,
    "javascript": _ECMASCRIPT + _JSX_ELEMENTS + _JAVASCRIPT_FIELDS,
    "typescript": _ECMASCRIPT + _TYPESCRIPT,
    "tsx": _ECMASCRIPT + _TYPESCRIPT + _JSX_ELEMENTS,
    "go": """
        (function_declaration name: (_) @name) @definition
        (method_declaration receiver: (parameter_list (parameter_declaration type: (_) @owner))
            name: (_) @name) @definition
        (type_spec name: (_) @name) @definition
        (method_elem name: (_) @name) @definition
        (call_expression function: [(identifier) @call (selector_expression field: (_) @call)])
    """,
    "rust": """
        (function_item name: (_) @name) @definition
        (function_signature_item name: (_) @name) @definition
        (struct_item name: (_) @name) @definition
        (enum_item name: (_) @name) @definition
        (trait_item name: (_) @name) @definition
        (type_item name: (_) @name) @definition
        (mod_item name: (_) @name) @definition
        (macro_definition name: (_) @name) @definition
        (impl_item type: (_) @name) @definition
        (call_expression function: [
            (identifier) @call (field_expression field: (_) @call)
            (scoped_identifier name: (_) @call)
            (generic_function function: [
                (identifier) @call (field_expression field: (_) @call)
                (scoped_identifier name: (_) @call)])])
        (macro_invocation macro: [(identifier) @call (scoped_identifier name: (_) @call)])
        (attribute . [(identifier) @call (scoped_identifier name: (_) @call)])
        ((token_tree (identifier) @call . (token_tree) @arguments) (#match? @arguments "^[(]"))
    """,
}
