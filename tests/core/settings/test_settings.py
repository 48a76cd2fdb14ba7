from concurrent.futures import ThreadPoolExecutor

import pytest

from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.commands import SetModel
from pilothouse.core.settings.loading import load_settings
from pilothouse.core.settings.saving import save_settings
from support.script import says


def load(bench, **options):
    launch = bench.launch(**{"model": None, "base_url": None, "approval": None} | options)
    return load_settings(launch, bench.root).settings


def test_each_layer_beats_the_one_below(bench):
    bench.configure('mode = "ask"\ntheme = "light"\napproval = "ask"\nmax_retries = 1')
    bench.put(".pilothouse/config.toml", 'mode = "plan"\napproval = "auto"\ntheme = "dark"')
    bench.environ |= {"PILOTHOUSE_MODE": "agent", "PILOTHOUSE_APPROVAL": "edits"}
    settings = load(bench, trust=True, mode="ask")
    assert settings.max_retries == 1
    assert settings.theme == "dark"
    assert settings.approval == "edits"
    assert settings.mode == "ask"


@pytest.mark.parametrize("source", ["file", "environment"])
def test_an_address_does_not_follow_a_change_of_provider(bench, source):
    if source == "file":
        bench.configure('model = "compat/a"\nbase_url = "http://127.0.0.1:1/v1"')
    else:
        bench.environ |= {
            "PILOTHOUSE_MODEL": "compat/a",
            "PILOTHOUSE_BASE_URL": "http://127.0.0.1:1",
        }
    settings = load(bench, model="anthropic/b")
    assert settings.base_url is None
    assert list(settings.providers) == ["compat"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_loads_as_editors_save_it(bench, encoding):
    bench.configure('# café\r\nmode = "plan"\r\n'.encode(encoding))
    assert load(bench).mode == "plan"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('theme = "dark"\nmode = plan\n', "line 2"),
        ('theme = "dark"\nmode = "fast"\n', "line 2: mode cannot be 'fast'"),
        ('\n\naproval = "ask"\n', "line 3: there is no setting 'aproval'. Did you mean approval?"),
        ('[providers.olama]\nbase_url = "x"\n', "line 1: there is no provider 'olama'. Did you"),
        ('[mcp.a.oauth]\nclientid = "x"\n', "'mcp.a.oauth.clientid'. Did you mean client_id?"),
        ('[mcp.oauth]\ncomand = "x"\n', "'mcp.oauth.comand'. Did you mean command?"),
        ('[mcp.a]\ntimeout = 5\n[mcp.b]\ntimeout = "soon"\n', "line 4: mcp.b.timeout cannot be"),
        ('[providers.ollama]\nbaseurl = "x"\n', "line 2: there is no setting"),
        ("version = 2\nnovel = 1\n", "newer Pilothouse"),
        ("\0\0\0", "not a text file"),
    ],
)
def test_a_fault_is_named_with_its_file_and_line(bench, text, words):
    bench.configure(text)
    with pytest.raises(UserError) as raised:
        load(bench)
    message = str(raised.value)
    assert words in message
    assert str(bench.home / "config.toml") in message
    assert "\n" not in message


def test_saves_from_several_sessions_all_survive_with_the_comments(bench):
    bench.configure(b'\xef\xbb\xbf# mine\r\ntheme = "dark" # too\r\n')
    path = bench.home / "config.toml"
    names = ["ollama", "vllm", "compat", "groq"]

    def save_address(name):
        save_settings(path, {("providers", name, "base_url"): name})

    with ThreadPoolExecutor() as pool:
        list(pool.map(save_address, names))
    assert sorted(load(bench).providers) == sorted(names)
    assert path.read_bytes().startswith(b'\xef\xbb\xbf# mine\r\ntheme = "dark" # too\r\n')


async def test_a_saved_model_is_the_next_session_s_default(bench):
    async with bench.open(model=None, base_url=None) as session:
        session.send(SetModel(model="compat/mock", base_url=bench.server.url, save=True))
        await session.until("ready")
    assert (await bench.run(says("Hi."), model=None, base_url=None)).result.text == "Hi."
