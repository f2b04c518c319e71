import pytest

from goldcheck.errors import InputError
from goldcheck.study.hashing import draw, hash64
from goldcheck.study.loading import load_study
from goldcheck.study.protocol import resolve_protocol
from goldcheck.study.templates import TEMPLATES, write_study
from tests.studies import edit, make_study

URL = "http://127.0.0.1:9/v1"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": {"batchsize": 5}}, r"\[model\] batchsize .* Did you mean `batch_size`"),
        ({"corpus": {"path": None, "paht": "x"}}, "Did you mean `path`"),
        ({"gold": {"sampel": "random"}}, "Did you mean `sample`"),
        ({"codebook": {"variables": {"topic": {"residuals": "x"}}}}, "Did you mean `residual`"),
        ({"gold": {"sample": None}}, r"\[gold\] sample is missing"),
        ({"gold": {"test_share": 70}}, "test_share: .*less than or equal to 1"),
        ({"codebook": {"variables": {"topic": {"residual": "nil"}}}}, "one of the categories"),
        ({"codebook": {"variables": {"id": {"question": "?"}}}}, "'id' is taken"),
        ({"codebook": {"variables": {"topic": {"categories": ["none", "None"]}}}}, "one label"),
        ({"baseline": {"variable": "topics"}}, "'topics' is not a variable; use one of topic"),
        ({"scale": {"items": ["a", "b"]}}, "at least 3 items"),
        ({"scale": {"items": ["a", "b", "c"]}}, "'a' is not a variable"),
        ({"model": {"name": None}}, "add the model's `name`"),
        ({"model": {"provider": "anthropic", "temperature": 0}}, "takes no `temperature`"),
        ({"model": {"base_url": "localhost:8080"}}, "give an address such as"),
    ],
)
def test_a_mistake_is_named_with_its_place_and_remedy(tmp_path, change, message):
    with pytest.raises(InputError, match=f"study.toml: .*{message}"):
        load_study(make_study(tmp_path, URL, **change))


@pytest.mark.parametrize(
    "model",
    [
        {"api_key_env": "sk-SECRET"},
        {"api_key_env": "gsk_SECRET" + "a1" * 20},
        {"api_key": "sk-SECRET"},
        {"base_url": "https://me:SECRET@localhost/v1"},
        {"base_url": "https://localhost/v1?key=SECRET"},
    ],
)
def test_a_key_in_the_study_file_is_refused_and_not_repeated(tmp_path, model):
    with pytest.raises(InputError) as caught:
        load_study(make_study(tmp_path, URL, model=model))
    assert "SECRET" not in str(caught.value)


def test_broken_toml_names_the_line_and_a_bom_is_fine(tmp_path):
    path = make_study(tmp_path)
    path.write_text(path.read_text(), encoding="utf-8-sig")
    assert load_study(tmp_path).corpus.path == tmp_path / "corpus.csv"
    path.write_text('name = "a"\nseed = = 1')
    with pytest.raises(InputError, match="line 2"):
        load_study(path)


@pytest.mark.parametrize("template", TEMPLATES)
def test_each_template_is_a_valid_study(tmp_path, template):
    assert load_study(write_study(tmp_path, template)).model.provider == "openai"


@pytest.mark.parametrize(
    ("change", "same"),
    [
        ({"model": {"concurrency": 3, "api_key_env": "K", "timeout": 5}}, True),
        ({"model": {"base_url": "http://localhost:10/v1"}}, True),
        ({"model": {"batch_size": 10}, "seed": 5}, True),
        ({"model": {"batch_size": 5}}, False),
        ({"model": {"temperature": 1}}, False),
        ({"model": {"name": "other"}}, False),
        ({"model": {"base_url": None}}, False),
        ({"codebook": {"rules": ["Be kind."]}}, False),
        ({"codebook": {"variables": {"topic": {"categories": ["tax", "health", "none"]}}}}, False),
    ],
)
def test_the_protocol_is_what_decides_a_label(tmp_path, change, same):
    path = make_study(tmp_path, URL)
    before = resolve_protocol(load_study(path)).hash
    assert (resolve_protocol(load_study(edit(path, **change))).hash == before) == same


@pytest.mark.parametrize(
    ("model", "cap", "others"),
    [
        ({}, "max_tokens", {"temperature": 0}),
        ({"temperature": "default"}, "max_tokens", {}),
        (
            {"name": "gpt-6-luna", "base_url": None},
            "max_completion_tokens",
            {"temperature": 0, "reasoning_effort": "none"},
        ),
        (
            {"name": "gpt-6-astra", "base_url": None},
            "max_completion_tokens",
            {"reasoning_effort": "low"},
        ),
        ({"name": "gpt-4.1", "base_url": None}, "max_completion_tokens", {"temperature": 0}),
        ({"provider": "anthropic"}, "max_tokens", {}),
        (
            {"provider": "anthropic", "reasoning_effort": "none"},
            "max_tokens",
            {"thinking": {"type": "disabled"}},
        ),
    ],
)
def test_generation_defaults_are_ones_that_the_model_accepts(tmp_path, model, cap, others):
    parameters = resolve_protocol(load_study(make_study(tmp_path, URL, model=model))).parameters
    assert parameters.pop(cap) > 400
    assert parameters == others


def test_draws_are_uniform_and_independent_between_purposes():
    keys = [str(n) for n in range(20_000)]
    split, order = draw(1, "split", keys), draw(1, "order", keys)
    assert 0 <= min(split) <= max(split) < 1
    both = sum(a < 0.7 and b < 0.5 for a, b in zip(split, order, strict=True)) / len(keys)
    assert both == pytest.approx(0.35, abs=0.014)


def test_the_hash_that_stored_studies_rely_on_is_blake2b():
    # From `printf abc | b2sum -l 64`.
    assert hash64("abc") % 2**64 == 0xD8BB14D833D59559
