"""Plan files, the rules of a plan, and the state of its tasks and checks. It runs nothing.

- `loading` reads a file that the person names, and `dialect` tells ours from one in `foreign`.
- `document` reads and writes our format, with `scanner`, `items` and `named_tests`. `folder` keeps
  each version. `markdown` has what `scanner` shares with `foreign`.
- `state` is the fold, made of `progress` and `revisions`.
- `rules` and `can_fail` say what is allowed, and `order` which tasks workers may take.
- `outline` and `results` put the plan in words for the model, and `markers` reads its claims.
"""
