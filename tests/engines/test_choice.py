import pytest

from review_memory.core.errors import ReviewMemoryError, UsageError
from review_memory.engines.choice import Engine, configured_engine, user_config_path


def configure(content):
    user_config_path().parent.mkdir(parents=True, exist_ok=True)
    user_config_path().write_bytes(content)


@pytest.fixture(autouse=True)
def private_config(home, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "config"))


def test_the_flag_beats_the_environment_which_beats_the_user_config(monkeypatch):
    assert configured_engine() is None
    configure(b'engine = "openai:local:7b"\nbase_url = "http://127.0.0.1:9/v1"\nconcurrency = 3\n')
    assert configured_engine() == Engine(name="openai:local:7b", base_url="http://127.0.0.1:9/v1", concurrency=3)
    monkeypatch.setenv("REVIEW_MEMORY_ENGINE", "opencode")
    assert configured_engine().name == "opencode"
    assert configured_engine("offline").name == "offline"


def test_one_providers_address_is_not_given_anothers_key():
    configure(b'engine = "openai:local"\nbase_url = "http://127.0.0.1:9/v1"\n')
    assert configured_engine("anthropic:small").base_url is None


def test_a_repository_cannot_supply_the_user_config(clone, monkeypatch):
    clone.write({"review-memory/config.toml": 'engine = "opencode"'})
    monkeypatch.chdir(clone.root)
    monkeypatch.setenv("XDG_CONFIG_HOME", ".")
    assert configured_engine() is None


@pytest.mark.parametrize("name", ["gpt", "openai:", "acme:large", "offline:x", "gateway/acme:large"])
def test_an_unknown_engine_lists_the_known_ones(name):
    with pytest.raises(UsageError, match="anthropic:MODEL"):
        configured_engine(name)


@pytest.mark.parametrize("url", ["localhost:8000", "http://", "http://[", "http://host:port"])
def test_a_malformed_base_url_shows_a_good_one(monkeypatch, url):
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    with pytest.raises(UsageError, match="must look like"):
        configured_engine("openai:small")


@pytest.mark.parametrize("content", [b"engine = ", b"\xff", b'api_key = "hunter2"', b"concurrency = 0"])
def test_a_bad_user_config_is_named_without_its_values(content):
    configure(content)
    with pytest.raises(ReviewMemoryError, match=r"config\.toml") as caught:
        configured_engine()
    assert "hunter2" not in str(caught.value)
