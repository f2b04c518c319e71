"""Reading a study file, with mistakes explained in the file's own terms."""

import difflib
import os
import tomllib
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from goldcheck.errors import InputError
from goldcheck.study.settings import Study


def load_study(path: str | PathLike[str]) -> Study:
    """Read and validate a study file, or the `study.toml` of a folder."""
    file = Path(os.path.expanduser(path)).absolute()  # noqa: PTH111
    if file.is_dir():
        file /= "study.toml"
    return validate_study(read_toml(file), file)


def read_toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise InputError(f"{file}: no such file. `goldcheck init DIR` writes one.") from None
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{file}: TOML must be UTF-8. Save it again in that encoding.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f'{file}: {error}. Mend the TOML there: text needs straight "quotes", '
            "and paths take / and not \\."
        ) from None


def validate_study(content: dict[str, Any], file: Path) -> Study:
    try:
        return Study.model_validate(content, context={"folder": file.parent, "file": file.name})
    except ValidationError as error:
        # A misspelt key also shows as a missing one, and the misspelling is the cause.
        first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        raise InputError(f"{file}: {_explain(first)}") from None


def _explain(error: ErrorDetails) -> str:
    """Never quotes the value, which may be a key that was pasted in the wrong place."""
    message = error["msg"].removeprefix("Value error, ")
    if not error["loc"]:
        return f"{message}."
    *table, key = (str(part) for part in error["loc"])
    place = f"[{'.'.join(table)}] {key}" if table else key
    if error["type"] == "missing":
        return f"{place} is missing. Add it."
    if error["type"] == "extra_forbidden":
        known = _keys_of(table)
        nearest = difflib.get_close_matches(key.lower(), known, n=1)
        remedy = f"Did you mean `{nearest[0]}`?" if nearest else f"Use: {', '.join(known)}."
        return f"{place} is not a known key. {remedy}"
    return f"{place}: {message}."


def _keys_of(table: Sequence[str]) -> list[str]:
    section: Any = Study
    for name in table:
        if get_origin(section) is dict:
            section = get_args(section)[1]
        elif not name.isdigit():  # a number is a position in a list
            section = section.model_fields[name].annotation
            if get_origin(section) is not dict and get_args(section):
                section = get_args(section)[0]  # an optional table, or a list of them
    assert issubclass(section, BaseModel)
    return list(section.model_fields)
