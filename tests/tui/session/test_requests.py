"""A request gets its own reply or its own failure, and nobody else's."""

from pilothouse.core.protocol.base import new_ticket
from pilothouse.core.protocol.commands import DirectAgent, FindFiles
from support.bench import eventually
from support.screen import at_the_workbench


async def test_a_request_gets_its_reply_and_not_another_client_s_failure(bench):
    bench.put("notes.txt")
    replies = []
    errors = []
    async with at_the_workbench(bench) as person:
        person.ui.send(DirectAgent(agent="nobody", action="watch", ticket=new_ticket()))
        person.ui.request(FindFiles(query="notes"), replies.append, errors.append)
        await eventually(lambda: replies)
        await person.sees("There is no agent 'nobody'")
    assert [reply.paths for reply in replies] == [("notes.txt",)]
    assert errors == []


async def test_a_request_that_fails_gets_the_reason_which_shows_once(bench):
    replies = []
    errors = []
    async with at_the_workbench(bench) as person:
        command = DirectAgent(agent="nobody", action="watch")
        person.ui.request(command, replies.append, errors.append)
        await person.sees("There is no agent 'nobody'")
        assert person.screen.count("There is no agent") == 1
    assert errors == ["There is no agent 'nobody'. /agents lists them."]
    assert replies == []
