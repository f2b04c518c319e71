"""Our requests, against the request types and the clients of the providers' own SDKs."""

import asyncio
from collections import abc
from types import UnionType
from typing import Annotated, Literal, NotRequired, Required, Union, get_args, get_origin

import anthropic
import httpx
import openai
import orjson
import pytest
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from typing_extensions import get_type_hints, is_typeddict

from goldcheck.errors import InputError
from goldcheck.labellers.providers import endpoint
from goldcheck.study.loading import load_study
from goldcheck.study.protocol import declared_hash, resolve_protocol
from goldcheck.study.settings import Effort
from tests.studies import make_study

KEY = "a-key-for-tests"
TYPES = {"openai": CompletionCreateParamsNonStreaming, "anthropic": MessageCreateParamsNonStreaming}
AZURE = "https://example.openai.azure.com/openai/v1"
OPENROUTER = "https://openrouter.ai/api/v1"
FOUNDRY = "https://example.services.ai.azure.com/openai/v1"
DEEPSEEK = "https://api.deepseek.com/v1"
MODELS = [
    ("openai", "gpt-6-luna", None),
    ("openai", "gpt-6.1-sol", None),
    ("openai", "gpt-5.5", None),
    ("openai", "gpt-4.1", None),
    ("openai", "gpt-6-luna", AZURE),
    ("openai", "my-deployment", AZURE),
    ("openai", "openai/gpt-oss-20b", "https://api.groq.com/openai/v1"),
    ("openai", "openai/gpt-6-luna", OPENROUTER),
    ("openai", "gemini-3.5-flash-lite", "https://generativelanguage.googleapis.com/v1beta/openai"),
    ("openai", "llama", "http://127.0.0.1:8080/v1"),
    ("openai", "gpt-6-luna", "http://127.0.0.1:8080/v1"),
    ("openai", "deepseek-flash", DEEPSEEK),
    ("anthropic", "claude-haiku-5-5", None),
    ("anthropic", "claude-sonnet-5-5", None),
]
SETTINGS = [
    *({"reasoning_effort": effort} for effort in (None, *get_args(Effort))),
    {"temperature": 1},
    {"temperature": "default"},
    {"temperature": 0.5, "reasoning_effort": "none", "max_output_tokens": 99},
    {"reasoning_effort": "high", "max_output_tokens": 99},
]


def conforms(value, kind):
    """Stricter than pydantic, which lets unknown keys pass and checks an Iterable only lazily."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Required, NotRequired, Annotated):
        return conforms(value, arguments[0])
    if origin in (Union, UnionType):
        return any(conforms(value, choice) for choice in arguments)
    if origin is Literal:
        return any(type(value) is type(choice) and value == choice for choice in arguments)
    if origin in (list, abc.Iterable, abc.Sequence):
        return type(value) is list and all(conforms(item, arguments[0]) for item in value)
    if origin is dict:
        return type(value) is dict and all(conforms(v, arguments[1]) for v in value.values())
    if is_typeddict(kind):
        fields = get_type_hints(kind, include_extras=True)
        required = {name for name, field in fields.items() if get_origin(field) is Required}
        return (
            type(value) is dict
            and required <= value.keys() <= fields.keys()
            and all(conforms(value[name], fields[name]) for name in value)
        )
    return kind is object or type(value) is kind


@pytest.fixture
def request_for(tmp_path, monkeypatch):
    """The request that a study sends, caught where it would enter the network."""
    caught = []

    def catch(request):
        caught.append(request)
        return httpx.Response(500)

    monkeypatch.setattr(endpoint, "AiohttpTransport", lambda **_: httpx.MockTransport(catch))
    monkeypatch.setenv("TEST_KEY", KEY)

    def send(provider, name, base_url=None, text="A text.", **settings):
        model = {"provider": provider, "name": name, "base_url": base_url, "columns": None}
        study = load_study(
            make_study(tmp_path, n=1, model=model | settings | {"api_key_env": "TEST_KEY"})
        )
        units = [endpoint.Unit(1, 0, text, "{}")]
        sender = endpoint.Endpoint(resolve_protocol(study), study.model)
        asyncio.run(sender.attempt(units, endpoint.render_message(units)))
        return caught.pop()

    return send


@pytest.fixture
def body_for(request_for):
    return lambda *model, **settings: orjson.loads(request_for(*model, **settings).content)


@pytest.mark.parametrize(("provider", "name", "base_url"), MODELS)
def test_every_setting_gives_a_body_of_the_sdks_type(body_for, provider, name, base_url):
    for settings in SETTINGS:
        has_temperature = isinstance(settings.get("temperature"), int | float)
        if provider == "anthropic" and (has_temperature or "minimal" in settings.values()):
            with pytest.raises(InputError, match="Anthropic"):
                body_for(provider, name, **settings)
            continue
        body = body_for(provider, name, base_url, **settings)
        if base_url == OPENROUTER:  # its own extension, which no SDK of ours describes
            assert body.pop("provider") == {"require_parameters": True}
        assert conforms(body, TYPES[provider]), body
        assert None not in body.values()  # the types allow a null that newer models reject
        assert len({"max_tokens", "max_completion_tokens"} & body.keys()) == 1


@pytest.mark.parametrize(
    ("provider", "right", "wrong"),
    [
        ("openai", '"max_completion_tokens"', '"max_output_tokens"'),
        ("openai", '"none"', '"off"'),
        ("openai", '"strict":true', '"strict":1'),
        ("openai", '"name":"labels",', ""),
        ("openai", '"prompt_cache_breakpoint"', '"cache_control"'),
        ("anthropic", '"ephemeral"', '"explicit"'),
        ("anthropic", '"format"', '"response_format"'),
        ("anthropic", '"model":', '"temperature":0.0,"model":'),
    ],
)
def test_the_check_fails_on_a_wrong_key_or_value(request_for, provider, right, wrong):
    sent = request_for(provider, "gpt-6-luna").content.decode()
    assert conforms(orjson.loads(sent), TYPES[provider])
    assert not conforms(orjson.loads(sent.replace(right, wrong)), TYPES[provider])


def test_addresses_and_headers_are_those_of_the_sdks(request_for, monkeypatch):
    for variable in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"):
        monkeypatch.delenv(variable, raising=False)
    with openai.OpenAI(api_key=KEY) as client:
        ours = request_for("openai", "gpt-6-luna")
        assert str(ours.url) == str(client.base_url.join("chat/completions"))
        assert ours.headers["authorization"] == client.auth_headers["Authorization"]
    with anthropic.Anthropic(api_key=KEY) as client:
        ours = request_for("anthropic", "claude-haiku-5-5")
        assert str(ours.url) == str(client.base_url.join("/v1/messages"))
        for name in ("Authorization", "anthropic-version"):
            assert ours.headers[name] == client.default_headers[name]
    for address in (AZURE, FOUNDRY):
        azure = request_for("openai", "my-deployment", address)
        assert (azure.headers["api-key"], "authorization" in azure.headers) == (KEY, False)


@pytest.mark.parametrize(("provider", "name", "base_url"), MODELS)
def test_only_the_last_message_differs_so_the_rest_can_be_cached(
    body_for, provider, name, base_url
):
    first, second = (body_for(provider, name, base_url, text=text) for text in ("One.", "Two."))
    texts = first["messages"].pop()["content"], second["messages"].pop()["content"]
    assert texts == ('[{"id":"1","text":"One."}]', '[{"id":"1","text":"Two."}]')
    assert orjson.dumps(first) == orjson.dumps(second)


@pytest.mark.parametrize("name", ["gpt-5.6-luna", "gpt-6-luna", "gpt-6.3-astra"])
def test_openai_caches_the_instructions_and_not_the_texts(body_for, name):
    body = body_for("openai", name)
    [instructions] = body["messages"][0]["content"]
    assert "Which topic?" in instructions["text"]
    assert instructions["prompt_cache_breakpoint"] == {"mode": "explicit"}
    assert body["prompt_cache_options"] == {"mode": "explicit"}


@pytest.mark.parametrize("model", [("gpt-5.5", None), ("gpt-4.1", None), ("gpt-6-luna", AZURE)])
def test_no_breakpoint_goes_where_it_is_not_known_to_be_accepted(request_for, model):
    assert b"prompt_cache" not in request_for("openai", *model).content


def test_anthropic_caches_the_instructions_and_not_the_texts(body_for):
    body = body_for("anthropic", "claude-haiku-5-5")
    [instructions] = body["system"]
    assert "Which topic?" in instructions["text"]
    assert instructions["cache_control"] == {"type": "ephemeral"}
    assert "cache_control" not in body  # there it would mark the last block, which is the texts


@pytest.mark.parametrize(
    ("name", "base_url", "effort", "sent"),
    [
        ("anthropic/claude-sonnet-5.5", OPENROUTER, None, False),
        ("anthropic/claude-opus-4.7", OPENROUTER, "none", False),
        ("anthropic/claude-haiku-4.5", OPENROUTER, None, True),
        ("my-deployment", AZURE, None, False),
        ("my-deployment", FOUNDRY, "low", False),
        ("my-deployment", AZURE, "none", True),
        ("gpt-4.1", AZURE, None, True),
    ],
)
def test_no_temperature_goes_to_a_model_that_may_refuse_it(body_for, name, base_url, effort, sent):
    assert ("temperature" in body_for("openai", name, base_url, reasoning_effort=effort)) == sent


@pytest.mark.parametrize(
    ("name", "asked", "thinking", "effort"),
    [
        ("claude-haiku-5-5", "none", {"type": "disabled"}, None),
        ("claude-sonnet-5-5", "none", {"type": "between_tools"}, None),
        ("claude-opus-5-5", "none", None, "low"),
        ("claude-fable-5-1", "none", None, "low"),
        ("claude-sonnet-5-5", None, None, "low"),
        ("claude-haiku-4-5", None, None, None),
    ],
)
def test_claude_thinks_as_little_as_it_can(body_for, name, asked, thinking, effort):
    body = body_for("anthropic", name, reasoning_effort=asked)
    assert (body.get("thinking"), body["output_config"].get("effort")) == (thinking, effort)
    assert (body["max_tokens"] > 4000) == (thinking is None)


def test_openai_is_told_not_to_store_the_texts_and_deepseek_gets_no_schema(body_for):
    assert body_for("openai", "gpt-4.1")["store"] is False
    deepseek = body_for("openai", "deepseek-flash", DEEPSEEK)
    assert (deepseek["response_format"], "store" in deepseek) == ({"type": "json_object"}, False)


@pytest.mark.parametrize(
    ("categories", "has_enum"),
    [
        (['the "other"'], False),
        (["two\nlines"], False),
        ([f"{n:060}" for n in range(260)], False),
        ([f"{n:070}" for n in range(240)], True),
    ],
)
def test_an_enum_that_openai_would_refuse_is_left_out(tmp_path, categories, has_enum):
    codebook = {"variables": {"topic": {"categories": [*categories, "none"]}}}
    model = {"name": "gpt-6-luna", "base_url": None}
    study = load_study(make_study(tmp_path, AZURE, codebook=codebook, model=model))
    entry = resolve_protocol(study).answer_schema["properties"]["labels"]["items"]
    assert ("enum" in entry["properties"]["topic"]) == has_enum


@pytest.mark.parametrize("base_url", [FOUNDRY, DEEPSEEK])
def test_a_study_stored_before_its_service_was_known_finds_its_protocol(tmp_path, base_url):
    unknown = load_study(make_study(tmp_path / "a", "http://127.0.0.1:8080/v1"))
    assert declared_hash(load_study(make_study(tmp_path / "b", base_url))) == declared_hash(unknown)
