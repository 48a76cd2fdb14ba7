"""Plan files, the rules of a plan, and the state of its tasks and checks. It runs nothing."""
