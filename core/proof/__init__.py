"""What counts as proof: test results, which files judge the work, and the verdict.

It runs nothing and knows no session. `checks/verifier.py` makes the runs that are judged here.

What a command does. The way in is `commands`:

    shell_structure   its pipes and operators
    invocations       the programs behind its launchers. `programs` tells which of them run tests
    exit_codes        whether it can fail. `pipefail` keeps a pipe from hiding a failure
    rerun             the part of it that can run again as a check

Which command a project tests with: `discovery`, which reads pages with `documented_checks`.

Which changed files are judges. The way in is `judges`:

    file_kinds        by their paths. `runner_settings` knows the files that set a runner up
    reach             by what the check uses, through the `recipes` of make, just and npm
    mixed_files       by their parts, which `documents` and `rust_tests` read

From output to a verdict:

    runners/          reads a runner's output into `results`
    evidence          the runs of one check. `dropped_packages` spots old tests that cannot run
    rules             what those runs say, given the person's `intent`
    verdict           what all the checks say together
"""
