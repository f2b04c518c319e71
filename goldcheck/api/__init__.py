"""The public functions. They import what they need when called, so that commands start fast."""

from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from goldcheck.study.settings import Study

File = str | PathLike[str]


def load(study: File) -> "Study":
    from goldcheck.study.loading import load_study

    return load_study(study)
