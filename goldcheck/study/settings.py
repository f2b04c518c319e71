"""What a study file may say."""

import os
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator
from pydantic_core import PydanticKnownError

from goldcheck.study.codebook import Codebook
from goldcheck.study.masking import Mask
from goldcheck.study.section import Name, Section

Provider = Literal["openai", "anthropic", "simulated", "column"]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
Share = Annotated[float, Field(ge=0, le=1)]


def _within(folder: Path, path: Path | str) -> Path:
    return folder / os.path.expanduser(path)  # noqa: PTH111 (Path's own raises on "~nobody")


def _beside_study_file(path: Path, info: ValidationInfo) -> Path:
    return _within(info.context["folder"] if info.context else Path(), path)


StudyPath = Annotated[Path, AfterValidator(_beside_study_file)]


class TableFile(Section):
    encoding: str | None = None
    sheet: str | None = None


class Grouping(Section):
    column: Name
    period: Literal["week", "month", "quarter", "year"] | None = None
    format: str | None = None  # of the dates, as for strptime

    @model_validator(mode="before")
    @classmethod
    def _column_alone(cls, value: Any) -> Any:
        return {"column": value} if isinstance(value, str) else value

    @property
    def name(self) -> str:
        return f"{self.column} by {self.period}" if self.period else self.column


class CorpusSettings(TableFile):
    path: StudyPath
    text: Name = "text"
    id: Name | None = None
    by: tuple[Grouping, ...] = ()


class GoldSettings(TableFile):
    """Without a `path`, the gold labels are those that `audit add` has stored."""

    path: StudyPath | None = None
    sample: Literal["random", "other"] | None = Field(None, validate_default=True)
    estimator: Literal["assisted", "difference", "tuned"] = "difference"
    hints: tuple[Name, ...] = ()
    ordinal: tuple[Name, ...] = ()
    columns: dict[str, Name] = {}
    test_share: float = Field(0.7, gt=0, le=1)
    drawn_from: date | None = None
    labelled_by: str | None = None
    status: Literal["draft", "reviewed"] = "draft"
    independent_of: tuple[Literal["model", "baseline"], ...] = ()

    @field_validator("drawn_from")
    @classmethod
    def _has_come(cls, day: date | None) -> date | None:
        if day and day > (datetime.now(UTC) + timedelta(hours=14)).date():  # in any time zone
            raise ValueError("this date is in the future; give the day of the draw")
        return day

    @field_validator("sample")
    @classmethod
    def _is_stated_for_a_file(cls, sample: str | None, info: ValidationInfo) -> str | None:
        if info.data.get("path") and sample is None:
            raise PydanticKnownError("missing")
        return sample


class Simulation(Section):
    accuracy: Share = 0.8
    favours: dict[str, str] = {}
    no_answer_rate: Share = 0
    failure_rate: Share = 0


class Price(Section):
    """US dollars for a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached: float | None = Field(None, ge=0)


class ModelSettings(Section):
    provider: Provider
    name: Name | None = None
    base_url: str | None = None
    batch_size: int = Field(10, ge=1, le=500)
    temperature: Annotated[float, Field(ge=0, le=2)] | Literal["default"] | None = None
    reasoning_effort: Effort | None = None
    max_output_tokens: int | None = Field(None, ge=1, le=10**7)
    response_format: Literal["json_schema", "json_object"] | None = None
    columns: dict[str, Name] = {}
    simulate: Simulation | None = None
    mask: Mask | None = None
    max_words: int | None = Field(None, ge=1, le=10**7)
    # The rest decides no label, so it is not part of the protocol.
    api_key_env: str | None = None
    concurrency: int = Field(32, ge=1, le=4096)
    max_attempts: int = Field(6, ge=1, le=20)
    timeout: float = Field(300, gt=0)
    price: Price | None = None
    max_cost: float | None = Field(None, gt=0)
    requests_per_minute: float | None = Field(None, gt=0)
    tokens_per_minute: float | None = Field(None, gt=0)

    @field_validator("api_key_env")
    @classmethod
    def _names_a_variable(cls, name: str | None) -> str | None:
        looks_like_key = name is not None and len(name) > 30 and not name.isupper()
        if name is not None and (not name.isidentifier() or looks_like_key):
            raise ValueError("give the name of the environment variable, never the key itself")
        return name

    @field_validator("base_url")
    @classmethod
    def _is_plain_address(cls, url: str | None) -> str | None:
        if url is not None:
            parts = urlsplit(url)
            plain = url.isprintable() and " " not in url and parts.hostname and parts.port != 0
            if parts.scheme not in ("http", "https") or not plain:
                raise ValueError("give an address such as http://127.0.0.1:8080/v1")
            if parts.username or parts.password or parts.query or parts.fragment:
                raise ValueError("remove the login or query; a key belongs in api_key_env")
        return url

    @model_validator(mode="after")
    def _fits_provider(self) -> Self:
        remote = self.provider in ("openai", "anthropic")
        if remote and self.name is None:
            raise ValueError("add the model's `name`")
        if remote and self.columns:
            raise ValueError('`columns` needs provider = "column" or "simulated"')
        if self.provider == "column" and (self.mask or self.max_words):
            raise ValueError('provider = "column" sends no text, so remove `mask` and `max_words`')
        if self.simulate and self.provider != "simulated":
            raise ValueError('`simulate` needs provider = "simulated"')
        if self.response_format and self.provider != "openai":
            raise ValueError('`response_format` needs provider = "openai"')
        if self.provider == "anthropic" and isinstance(self.temperature, float):
            raise ValueError("Anthropic's API takes no `temperature`; remove it")
        if self.provider == "anthropic" and self.reasoning_effort == "minimal":
            raise ValueError('Anthropic has no effort "minimal"; use "none" or "low"')
        return self


class BaselineSettings(Section):
    variable: Name
    keywords: StudyPath | None = None
    column: Name | None = None
    encoding: str | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.keywords is None) == (self.column is None):
            raise ValueError("give either `keywords` or `column`")
        return self


class ScaleSettings(Section):
    items: tuple[Name, ...]
    model: Literal["2pl", "1pl"] = "2pl"

    @model_validator(mode="after")
    def _can_be_identified(self) -> Self:
        fewest = 3 if self.model == "2pl" else 2
        if len(set(self.items)) != len(self.items) or len(self.items) < fewest:
            raise ValueError(f"list at least {fewest} items, each of them once")
        return self


class WorkerSettings(Section):
    shards: int = Field(ge=1, le=256)
    work_pool: Name = "goldcheck"


class Variant(Section):
    """Another protocol for `tune` to try: the study's own, with these changes."""

    name: Name
    model: dict[str, Any] = {}
    codebook: dict[str, Any] = {}

    @property
    def columns(self) -> list[str]:
        """Those of the corpus that it reads."""
        mask, labels = self.model.get("mask"), self.model.get("columns")
        masked = mask.get("columns") if isinstance(mask, dict) else None
        found = [*(masked if isinstance(masked, list) else ())]
        return list(map(str, [*found, *(labels.values() if isinstance(labels, dict) else ())]))


class Study(Section):
    name: Name
    seed: int = Field(0, ge=0, lt=2**63)
    database: Name = "goldcheck.db"
    synthetic: bool = False
    inference: Literal["population", "corpus"] = "population"
    corpus: CorpusSettings
    gold: GoldSettings = GoldSettings()
    codebook: Codebook
    model: ModelSettings
    baseline: BaselineSettings | None = None
    scale: ScaleSettings | None = None
    workers: WorkerSettings | None = None
    tune: tuple[Variant, ...] = ()

    _path: Path

    @field_validator("database")
    @classmethod
    def _is_file_or_postgresql(cls, database: str) -> str:
        if "://" not in database.removeprefix("sqlite:///"):
            return database
        parts = urlsplit(database)
        if parts.scheme not in ("postgres", "postgresql", "postgresql+psycopg") or parts.port == 0:
            raise ValueError("give a file's path, or a URL such as postgresql://user@host/name")
        if parts.password or "password" in parts.query:
            raise ValueError("remove the password; it belongs in the variable PGPASSWORD")
        return f"postgresql+psycopg://{database.partition('://')[2]}"

    def model_post_init(self, context: Any) -> None:
        self._path = context["folder"] / context["file"]

    @property
    def path(self) -> Path:
        return self._path

    @property
    def database_location(self) -> Path | str:
        """A SQLite file, or a server's URL."""
        file = self.database.removeprefix("sqlite:///")
        return self.database if "://" in file else _within(self.path.parent, file)

    @property
    def stored_columns(self) -> dict[str, str]:
        """The corpus columns to keep beside each text, with the setting that asks for each."""
        columns = {grouping.column: "[corpus] by" for grouping in self.corpus.by}
        columns |= dict.fromkeys(self.gold.hints, "[gold] hints")
        columns |= dict.fromkeys(self.model.columns.values(), "[model] columns")
        if self.model.mask:
            columns |= dict.fromkeys(self.model.mask.columns, "[model.mask] columns")
        for variant in self.tune:
            columns = dict.fromkeys(variant.columns, "[[tune]] model") | columns
        if self.baseline and self.baseline.column:
            columns[self.baseline.column] = "[baseline] column"
        return dict(sorted(columns.items()))

    @model_validator(mode="after")
    def _names_known_variables(self) -> Self:
        variables = self.codebook.variables
        favours = self.model.simulate.favours if self.model.simulate else {}
        mentions = {
            "[model] columns": list(self.model.columns),
            "[model.simulate] favours": list(favours),
            "[gold] columns": list(self.gold.columns),
            "[gold] ordinal": list(self.gold.ordinal),
            "[baseline] variable": [self.baseline.variable] if self.baseline else [],
            "[scale] items": list(self.scale.items) if self.scale else [],
        }
        for setting, names in mentions.items():
            for name in names:
                if name not in variables:
                    raise ValueError(
                        f"{setting}: {name!r} is not a variable; use one of {', '.join(variables)}"
                    )
        for name in mentions["[scale] items"]:
            if not variables[name].is_yes_no:
                raise ValueError(f"[scale] items: {name!r} must be a yes/no variable")
        for name, category in favours.items():
            if category not in variables[name].choices:
                raise ValueError(f"[model.simulate] favours: {name} has no category {category!r}")
        if self.model.provider == "column":
            for name in variables.keys() - self.model.columns.keys():
                raise ValueError(f'[model] columns: add {name} = "the column with its labels"')
        return self
