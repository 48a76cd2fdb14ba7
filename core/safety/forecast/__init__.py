"""Foresees what a shell command would do to files, without running any of it.

`syntax` turns the text into statements, and `flow` walks them as bash would. There `expansion`
gives each word its `values`, `builtin_commands` changes the `state` of the shell, and `programs`
says what each other call does, in the terms of `effects`. What it knows is in `file_tools`,
`copying`, `git_commands`, `project_tools`, `inline_code` and `listings`.

It foresees accidents and ordinary work. It is no defence against a command that hides its intent.
"""
