import json

from support.bench import wait_for


def statuses(bench):
    return [row["status"] for row in json.loads(bench.command("schedules", "--json").stdout)]


def test_a_stopped_schedule_is_restarted_or_says_why_not(bench):
    bench.put(".pilothouse/config.toml", 'theme = "light"')
    session = bench.detached("--trust", "--at", "6h", "--max-steps", "1", "Tidy up")
    path = bench.home / "schedules" / f"{session}.json"
    stored = json.loads(path.read_text())
    bench.command("stop", session)

    path.write_text(json.dumps(stored | {"options": {}}))
    refused = bench.command("schedules", "restart", session)
    assert refused.returncode == 2 and "needs a budget" in refused.stderr

    path.write_text(json.dumps(stored))
    bench.put(".pilothouse/config.toml", 'approval = "auto"')
    wait_for(lambda: statuses(bench) == ["stopped"])
    restarted = bench.command("schedules", "restart", session)
    assert restarted.stdout == f"Schedule {session} is running.\n"
    assert statuses(bench) == ["running"]
    assert "have changed since you trusted it" in restarted.stderr
    assert json.loads(path.read_text())["trusted_digest"] == stored["trusted_digest"]
