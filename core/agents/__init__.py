"""Sub-agents: other runs of the same loop, each with a context and a log of its own.

Whatever hands out work does so through a `TaskGraph`, which gives each task a `SubagentRun`.

| Modules | Do |
|---|---|
| `task_graph`, `task_rules`, `placeholders` | Run tasks in order; vet them; fill in their prompts |
| `subagent_run`, `child` | See one task through; open its sub-agent |
| `evidence`, `replies`, `reporting`, `trouble` | Judge it, read its JSON, word its outcome, warn |
| `isolation`, `worktrees`, `merging` | Keep a writer's changes apart, and then apply them |
| `toolset`, `tool`, `control_tool`, `ask_parent` | Offer the tools that reach other agents |
| `directing`, `task_models` | Carry out a parent's calls; say which models it may choose |
| `plan_workers`, `plan_task` | Give each task of a plan a worker |
| `reviewers`, `review_brief`, `review_rounds` | Review a draft, or the work on a plan |
| `change_review`, `review_parts`, `finding_places` | Review any changes, and leave comments |
| `workflows`, `workflow_files`, `goals` | Run a workflow, read its file, and work towards a goal |
| `schedules`, `scheduler` | Store a schedule, and start its runs |
"""
