"""The protocols that `tune` compares. Each is the study with some of its settings changed."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from goldcheck.errors import InputError
from goldcheck.study.loading import validate_study
from goldcheck.study.settings import Study, Variant

OWN = "study"
MOST_PROTOCOLS = 100
# A key must never follow a protocol to another server, nor a price to another model.
OF_THE_SERVER = {"base_url", "api_key_env", "price", "requests_per_minute", "tokens_per_minute"}
OF_THE_PROVIDER = {
    "name", "temperature", "reasoning_effort", "response_format", "columns", "simulate",
}  # fmt: skip


@dataclass(frozen=True)
class Candidate:
    name: str
    study: Study
    repeat: int = 0


def candidates(
    study: Study,
    models: Sequence[str] = (),
    batch_sizes: Sequence[int] = (),
    repeats: int = 0,
    shuffles: int = 0,
) -> list[Candidate]:
    """The study's own protocol comes first."""
    count = 1 + len(study.tune) + len(models) + len(batch_sizes) + repeats + shuffles
    if min(repeats, shuffles) < 0 or count > MOST_PROTOCOLS:
        raise InputError(f"`tune` compares 1 to {MOST_PROTOCOLS} protocols. Ask for fewer.")
    variants = [
        *study.tune,
        *(Variant(name=name, model={"name": name}) for name in models if name.strip()),
        *(Variant(name=f"batches of {size}", model={"batch_size": size}) for size in batch_sizes),
        *_reorderings(study, shuffles),
    ]
    own = study.model_copy(update={"workers": None})  # a dev split is too small for shards
    found = [
        Candidate(OWN, own),
        *(Candidate(variant.name, _changed(own, variant)) for variant in variants),
        *(Candidate(f"repeat {k}", own, k) for k in range(1, repeats + 1)),
    ]
    names = [candidate.name for candidate in found]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{study.path}: two protocols are named {twice[0]!r}. Rename one.")
    return found


def _changed(study: Study, variant: Variant) -> Study:
    content = study.model_dump(exclude_unset=True)
    changes = {k for k, value in variant.model.items() if value != getattr(study.model, k, None)}
    dropped = {"price"} if "name" in changes else set()
    if changes & {"provider", "base_url"}:
        dropped |= OF_THE_SERVER
    if "provider" in changes:
        dropped |= OF_THE_PROVIDER
    model = {key: value for key, value in content["model"].items() if key not in dropped}
    codebook = _merged(content["codebook"], variant.codebook)
    try:
        changed = validate_study(
            content | {"model": model | variant.model, "codebook": codebook}, study.path
        )
    except InputError as error:
        raise InputError(f"{error} (In the protocol {variant.name!r}.)") from None
    if _answers(changed) != _answers(study):
        raise InputError(
            f"{study.path}: the protocol {variant.name!r} has other variables or categories than "
            "the gold labels. Change only their wording or order."
        )
    return changed


def _merged(old: Any, new: Any) -> Any:
    """Tables merge key by key. One that lists every key also sets their order."""
    if isinstance(old, dict) and isinstance(new, list):
        return {key: old.get(key, "") for key in map(str, new)}
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    keys = new if old.keys() <= new.keys() else old | new
    return {key: _merged(old.get(key), new[key]) if key in new else old[key] for key in keys}


def _answers(study: Study) -> dict[str, set[str]]:
    return {name: set(variable.measures) for name, variable in study.codebook.variables.items()}


def _reorderings(study: Study, count: int) -> Iterator[Variant]:
    """The first is the reverse, which moves the categories furthest."""
    for k in range(1, count + 1):
        rng, variables = random.Random(f"{study.seed} {k}"), {}
        for name, variable in study.codebook.variables.items():
            order = list(reversed(variable.choices))
            variables[name] = {"categories": rng.sample(order, len(order)) if k > 1 else order}
        yield Variant(name=f"order {k}", codebook={"variables": variables})
