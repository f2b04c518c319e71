"""The codebook: what is asked of each text, and which answers exist."""

from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from goldcheck.tables.spelling import fold, yes_no

MAX_CATEGORIES = 1000  # over all variables: the most enum values that OpenAI takes in a schema
YES_NO = {"yes": "", "no": ""}
RESERVED_NAMES = {
    "id",
    "text",
    "split",
    "outcome",
    "reason",
    "scored",
    "source",
    "scale",
    "theta",
    "theta_se",
}

Name = Annotated[str, Field(min_length=1)]


class Section(BaseModel):
    """A table of the study file."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, str_strip_whitespace=True
    )


class Variable(Section):
    question: Name
    categories: dict[Name, str] = Field(default_factory=lambda: dict(YES_NO), min_length=2)
    residual: str | None = None

    @field_validator("categories", mode="before")
    @classmethod
    def _names_alone(cls, value: Any) -> Any:
        return dict.fromkeys(map(str, value), "") if isinstance(value, list) else value

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name in self.categories:
            if (twin := self._by_spelling[fold(name)]) != name:
                raise ValueError(f"{name!r} and {twin!r} read as one label; rename one of them")
        if self.residual is not None and self.residual not in self.categories:
            raise ValueError(f"the residual {self.residual!r} must be one of the categories")
        return self

    @cached_property
    def is_yes_no(self) -> bool:
        return self.categories.keys() == YES_NO.keys()

    @property
    def nothing_here(self) -> str | None:
        """What keyword rules answer when nothing matches."""
        return self.residual or ("no" if self.is_yes_no else None)

    @cached_property
    def _by_spelling(self) -> dict[str, str]:
        return {fold(name): name for name in self.categories}

    def match(self, label: str) -> str | None:
        """The category that a label spells, or None if it is outside the codebook."""
        if label in self.categories:
            return label
        return yes_no(label) if self.is_yes_no else self._by_spelling.get(fold(label))


class Codebook(Section):
    unit: Name = "one text"
    rules: tuple[str, ...] = ()
    variables: dict[Name, Variable] = Field(min_length=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        taken = set(RESERVED_NAMES)
        for name in self.variables:
            if fold(name) in taken:
                raise ValueError(f"the variable name {name!r} is taken; choose another")
            taken.add(fold(name))
        if sum(len(v.categories) for v in self.variables.values()) > MAX_CATEGORIES:
            raise ValueError(f"the limit is {MAX_CATEGORIES:,} categories over all variables")
        return self
