"""What people add: instructions, skills, custom commands and agent definitions.

- `discovery` finds the files of skills, commands and agents. `skills` and `agent_definitions` read
  them, with `placeholders` and `copilot_tools`, and `catalog` lists them for the model.
- `instruction_files` finds instructions, with `rule_fields` and `path_patterns`. `instructions`
  says when each is sent, and `copies` what need not be.
- `passed_over` and `unread_places` name the fields and the files that only other agents follow.
"""
