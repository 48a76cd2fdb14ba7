"""Plans that are not in our format: a checkbox list, or what another tool wrote.

`layout` finds a file's headings and list items, `shapes` picks those that are tasks, and `reading`
makes a `PlanImported` of them. `briefing` shows that to the model, which adds the checks, and
`fidelity` holds each draft to the file.
"""
