"""Parts of the results that are typed for our code, and dictionaries for users' programs."""

from typing import Any

from goldcheck.stats import plain


class JsonView(dict[str, Any]):
    """Base of a frozen dataclass that also holds its JSON: `gold.n_test` is `gold["n_test"]`."""

    def __post_init__(self) -> None:
        self.update(plain(vars(self)))
