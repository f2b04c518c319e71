"""The protocol: everything that decides a label, with every default resolved."""

import re
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field

from goldcheck.study.codebook import Codebook
from goldcheck.study.hashing import fingerprint
from goldcheck.study.masking import Mask
from goldcheck.study.settings import ModelSettings, Provider, Simulation, Study

# The address itself is not in the protocol, so that a server of your own may move.
SERVICES = {
    "api.openai.com": "openai",
    "api.anthropic.com": "anthropic",
    "openai.azure.com": "azure",
    "api.groq.com": "groq",
    "openrouter.ai": "openrouter",
    "generativelanguage.googleapis.com": "google",
}
# Stored studies declared these as "other", so `declared_hash` must go on doing so.
LATER_SERVICES = {
    "services.ai.azure.com": "azure",
    "cognitiveservices.azure.com": "azure",
    "api.deepseek.com": "deepseek",
}
OPENAI_REASONING_MODEL = re.compile(r"(openai/)?(gpt-([5-9]|[1-9]\d\b(?!-turbo))|o\d)")
OPENAI_PLAIN_MODEL = re.compile(r"gpt-[34]")
CLAUDE_WITHOUT_TEMPERATURE = re.compile(r"claude-[a-z]+-(4[.-][7-9]|[5-9])")
CLAUDE_THAT_THINKS = re.compile(r"claude-[a-z]+-[5-9]")  # unless it is told not to
CLAUDE_THAT_MUST_THINK = re.compile(r"claude-(fable|opus-(5-[5-9]|[6-9]))")
CLAUDE_BETWEEN_TOOLS = re.compile(r"claude-sonnet-(5-[5-9]|[6-9])")  # its word for "disabled"
REASONING_TOKENS = {"none": 0, "high": 16_000, "xhigh": 32_000, "max": 32_000}
USUAL_REASONING_TOKENS = 4_000
DECIDES_LABELS = {
    "provider", "name", "batch_size", "temperature", "reasoning_effort", "max_output_tokens",
    "columns", "simulate", "mask", "max_words", "response_format",
}  # fmt: skip
SOURCES = {"simulated": "simulated", "column": "imported"}
WITHHELD = "(withheld)"


class Protocol(BaseModel):
    model_config = ConfigDict(frozen=True)

    provider: Provider
    model: str
    codebook: Codebook
    service: str = "other"
    batch_size: int = 1
    instructions: str = ""
    answer_schema: dict[str, Any] = {}
    parameters: dict[str, Any] = {}  # generation settings, as the provider spells them
    columns: dict[str, str] = {}
    simulation: Simulation | None = None
    seed: int | None = None
    mask: Mask | None = None
    max_words: int | None = None
    repeat: int = 0  # tells a repetition of a protocol from the protocol itself
    # A secret of the database, without which nobody can guess the masked names from the hash.
    salt: str | None = Field(None, exclude_if=lambda salt: salt is None)

    @property
    def hash(self) -> str:
        hashed = self.public if self.salt else self
        return fingerprint(hashed.model_dump(mode="json", exclude_defaults=True))

    @property
    def public(self) -> "Protocol":
        """As it is published: a salted hash stands for each masked name.

        Its hash is that of the protocol itself, unless 0.1.0 locked that with names and no salt.
        """
        if not self.mask:
            return self
        names = [fingerprint([self.salt, n]) if self.salt else WITHHELD for n in self.mask.names]
        mask = self.mask.model_copy(update={"names": tuple(names)})
        return self.model_copy(update={"mask": mask, "salt": None})

    @property
    def source(self) -> str:
        """The provenance that every output of this protocol carries."""
        return SOURCES.get(self.provider, "AI-generated")

    @property
    def input_columns(self) -> list[str]:
        """The corpus columns that decide a label, besides the text."""
        return [*self.columns.values(), *(self.mask.columns if self.mask else ())]

    @cached_property
    def fixed_bytes(self) -> int:
        """The size of what every request repeats."""
        return len(self.instructions.encode()) + len(str(self.answer_schema).encode())

    @property
    def max_output_tokens(self) -> int:
        return int(self.parameters.get("max_tokens") or self.parameters["max_completion_tokens"])


def declared_hash(study: Study) -> str:
    """Fingerprint what the user wrote, which stays put when our defaults or prompt change."""
    model = study.model.model_dump(mode="json", include=DECIDES_LABELS, exclude_unset=True)
    codebook = study.codebook.model_dump(mode="json", exclude_unset=True)
    seed = study.seed if study.model.provider == "simulated" else None
    return fingerprint([model, codebook, _service(study.model, later=False), seed])


def resolve_protocol(study: Study) -> Protocol:
    model, codebook = study.model, study.codebook
    common: dict[str, Any] = {
        "provider": model.provider,
        "codebook": codebook,
        "columns": dict(sorted(model.columns.items())),
    }
    if model.provider == "column":
        return Protocol(model=model.name or "imported labels", **common)
    simulated, schema = model.provider == "simulated", codebook.answer_schema()
    by_openai = _service(model) in ("openai", "azure") or str(model.name).startswith("openai/")
    parameters = _anthropic_parameters if model.provider == "anthropic" else _openai_parameters
    return Protocol(
        model=model.name or "simulated",
        service=_service(model),
        batch_size=model.batch_size,
        instructions=codebook.instructions(),
        answer_schema=_within_openai_limits(schema) if by_openai else schema,
        parameters=parameters(model, _answer_tokens(codebook, model.batch_size)),
        simulation=(model.simulate or Simulation()) if simulated else None,
        seed=study.seed if simulated else None,
        mask=model.mask if model.mask and (model.mask.names or model.mask.columns) else None,
        max_words=model.max_words,
        **common,
    )


def _service(model: ModelSettings, *, later: bool = True) -> str:
    if model.provider not in ("openai", "anthropic"):
        return "other"
    if model.base_url is None:
        return model.provider
    host = f".{urlsplit(model.base_url).hostname}"
    known = SERVICES | LATER_SERVICES if later and model.provider == "openai" else SERVICES
    return next((name for end, name in known.items() if host.endswith(f".{end}")), "other")


def _within_openai_limits(schema: Any) -> Any:
    """Without the enums that OpenAI refuses. Labels are checked against the codebook anyway."""
    if not isinstance(schema, dict):
        return schema
    kept = {key: _within_openai_limits(value) for key, value in schema.items()}
    if isinstance(values := kept.get("enum"), list):
        spelt = "".join(map(str, values))
        if '"' in spelt or "\n" in spelt or (len(values) > 250 and len(spelt) > 15_000):
            del kept["enum"]
    return kept


def _answer_tokens(codebook: Codebook, batch_size: int) -> int:
    """Ample room for the answer: a token a byte, which no tokeniser exceeds."""
    entry = 24 + sum(
        16 + len(name.encode()) + max(variable.answer_sizes)
        for name, variable in codebook.variables.items()
    )
    return 128 + batch_size * entry


def _openai_parameters(model: ModelSettings, answer_tokens: int) -> dict[str, Any]:
    name, service = model.name or "", _service(model)
    reasons = OPENAI_REASONING_MODEL.match(name) is not None
    effort = model.reasoning_effort
    if effort is None and reasons:
        effort = "none" if "luna" in name else "low"
    if effort is not None or model.provider != "simulated":  # any model may think unasked
        answer_tokens += REASONING_TOKENS.get(effort or "", USUAL_REASONING_TOKENS)
    newer_cap = service in ("openai", "azure") or (reasons and service == "other")
    cap = "max_completion_tokens" if newer_cap else "max_tokens"
    parameters: dict[str, Any] = {cap: model.max_output_tokens or answer_tokens}
    if effort is not None:
        parameters["reasoning_effort"] = effort
    if isinstance(model.temperature, float):
        parameters["temperature"] = model.temperature
    elif model.temperature is None and _takes_temperature(name, service, effort):
        parameters["temperature"] = 0.0
    usual_format = "json_object" if service == "deepseek" else "json_schema"
    if (model.response_format or usual_format) == "json_object":
        parameters["response_format"] = {"type": "json_object"}
    return parameters


def _takes_temperature(name: str, service: str, effort: str | None) -> bool:
    if CLAUDE_WITHOUT_TEMPERATURE.search(name):
        return False
    if effort == "none":
        return True
    if service == "azure":  # a deployment's name can hide a reasoning model
        return OPENAI_PLAIN_MODEL.match(name) is not None
    return OPENAI_REASONING_MODEL.match(name) is None


def _anthropic_parameters(model: ModelSettings, answer_tokens: int) -> dict[str, Any]:
    name, effort = model.name or "", model.reasoning_effort
    unasked = effort is None and CLAUDE_THAT_THINKS.search(name)
    if unasked or (effort == "none" and CLAUDE_THAT_MUST_THINK.search(name)):
        effort = "low"  # its own default may be high, which outgrows the usual room
    room = REASONING_TOKENS.get(effort or "", USUAL_REASONING_TOKENS)
    parameters: dict[str, Any] = {"max_tokens": model.max_output_tokens or answer_tokens + room}
    if effort == "none":
        off = "between_tools" if CLAUDE_BETWEEN_TOOLS.search(name) else "disabled"
        parameters["thinking"] = {"type": off}
    elif effort is not None:
        parameters["output_config"] = {"effort": effort}
    return parameters
