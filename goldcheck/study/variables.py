"""A kind of variable: how it is asked, read, stored, offered to coders and turned into numbers."""

import difflib
import random
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, field_validator, model_validator

from goldcheck.study.section import Name, Section
from goldcheck.tables.spelling import fold, yes_no

if TYPE_CHECKING:
    import pandas as pd

    from goldcheck.stats.inputs import Ints

YES_NO = {"yes": "", "no": ""}
UNCODABLE = "uncodable"  # a coder's label, which the model is not offered
_CATEGORIES_LISTED = 6


class Variable(Section):
    """Takes one of its categories for each text. A label is stored as its category's name."""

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

    @property
    def choices(self) -> dict[str, str]:
        """What the model and the coders choose from, with the meaning of each."""
        return self.categories

    @property
    def coder_choices(self) -> dict[str, str]:
        if self.match(UNCODABLE):
            return self.choices
        return self.choices | {UNCODABLE: "No answer fits this text. Use it in place of a blank."}

    def answer_instructions(self) -> list[str]:
        lines = [
            f"- {c}: {meaning}" if meaning else f"- {c}" for c, meaning in self.choices.items()
        ]
        if self.residual:
            lines.append(f'Answer "{self.residual}" when no other answer applies.')
        return ["Answers:", *lines]

    def answer_schema(self) -> dict[str, Any]:
        return {"type": "string", "enum": list(self.categories)}

    @property
    def answer_sizes(self) -> list[int]:
        """In bytes, of the answers that the model may give."""
        return [len(category.encode()) for category in self.categories]

    def match(self, label: str) -> str | None:
        """The stored form of a label, however it is spelt. None if it is outside the codebook."""
        if label in self.categories:
            return label
        return yes_no(label) if self.is_yes_no else self._by_spelling.get(fold(label))

    def match_coder(self, label: str) -> str | None:
        return self.match(label) or (UNCODABLE if fold(label) == UNCODABLE else None)

    def are_uncodable(self, labels: "pd.Series[str]") -> "pd.Series[bool]":
        """A category of that name is an answer like any other."""
        return (labels == UNCODABLE) & (UNCODABLE not in self.choices)

    def why_not(self, label: str) -> str:
        """Completes a message that quotes a label which `match` refuses."""
        few = len(self.categories) <= _CATEGORIES_LISTED
        allowed = ", ".join(self.categories) if few else "the codebook's categories"
        nearest = difflib.get_close_matches(label[:80].lower(), self.categories, n=1)
        remedy = f"Did you mean {nearest[0]!r}?" if nearest else "Correct it."
        return f"is not one of {allowed}. {remedy}"

    def as_column(self, labels: "pd.Series[str]") -> "pd.Series":
        """Stored labels in the type that frames and exports hold."""
        return labels.astype("category").cat.set_categories(self.measures)

    @property
    def measures(self) -> list[str]:
        """The names of the columns of numbers whose means the statistics estimate."""
        return list(self.categories)

    def encode(self, labels: "pd.Series[str]") -> "Ints":
        """For each label, the one of `measures` that is 1, or -1 where there is no label."""
        return self.as_column(labels).cat.codes.to_numpy().astype("int64")

    def simulate(
        self, truth: str, rng: random.Random, accuracy: float, favourite: str | None
    ) -> str:
        """The answer of a model that gives its favourite in most of its errors."""
        categories = list(self.categories)
        label = self.match(truth) or rng.choice(categories)
        if rng.random() < accuracy:
            return label
        if rng.random() < 0.7:
            return favourite or categories[0]
        return rng.choice([category for category in categories if category != label])

    @cached_property
    def _by_spelling(self) -> dict[str, str]:
        return {fold(name): name for name in self.categories}
