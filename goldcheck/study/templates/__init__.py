"""Ready-made studies: the starting points that `init` writes, and the synthetic demo."""

import json
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from goldcheck.errors import InputError

TEMPLATES = ("blank", "policy-topics")

_STUDY_FILE = "study.toml"
_DEMO_GOLD_UNITS = 800


def write_study(folder: Path, template: str = "blank") -> Path:
    """Write a commented study file into `folder` and return its path. Nothing is overwritten."""
    if template not in TEMPLATES:
        raise InputError(f"There is no template {template!r}. Use one of: {', '.join(TEMPLATES)}.")
    name = _toml_string(folder.resolve().name or "study")
    seed = int(datetime.now(UTC).astimezone().strftime("%Y%m%d"))
    contents = {_STUDY_FILE: _render(f"{template}.toml.jinja", name=name, seed=seed)}
    if template == "policy-topics":
        contents["keywords.csv"] = _keywords()
    _write_new(folder, contents, remedy="Move it away, or choose another folder.")
    return folder / _STUDY_FILE


def write_demo(folder: Path, *, n_units: int = 4000, seed: int = 20270101) -> Path:
    """Write the synthetic demo study into `folder` and return the study file's path.

    Files that already match the demo are left alone, so writing it twice is harmless.
    """
    # Imported here so that `init` and the command line's help do not wait for pandas.
    from goldcheck.study.templates.synthetic import generate

    if n_units < 1:
        raise InputError(f"The demo needs at least one unit, not n_units={n_units}.")
    corpus, gold = generate(n_units, min(_DEMO_GOLD_UNITS, n_units), seed=seed)
    contents = {
        _STUDY_FILE: _render("demo.toml.jinja", name=_toml_string("demo"), seed=seed),
        "corpus.csv": corpus.to_csv(index=False, lineterminator="\n"),
        "gold.csv": gold.to_csv(index=False, lineterminator="\n"),
        "keywords.csv": _keywords(),
        "README.md": _render("demo-readme.md.jinja", n_units=n_units, n_gold=len(gold)),
    }
    _write_new(
        folder,
        {name: text for name, text in contents.items() if not _holds(folder / name, text)},
        remedy="It differs from the demo's file. Choose another folder for the demo, "
        "or use `goldcheck run` to run a study that you have edited.",
    )
    return folder / _STUDY_FILE


def _render(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader(__name__, "data"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(template).render(values)


def _keywords() -> str:
    return (files(__name__) / "data" / "policy-keywords.csv").read_text(encoding="utf-8")


def _toml_string(text: str) -> str:
    # JSON's escapes are all valid in TOML, which alone also forbids a bare DEL.
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _holds(path: Path, text: str) -> bool:
    try:
        return path.read_bytes() == text.encode()
    except OSError:
        return False


def _write_new(folder: Path, contents: dict[str, str], *, remedy: str) -> None:
    """Create the files, or none of them if any name is taken."""
    try:
        for name in contents:
            path = folder / name
            if path.exists() or path.is_symlink():
                raise InputError(f"{path} already exists, so nothing was written. {remedy}")
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in contents.items():
            # A folder's name, and so the study's, can hold bytes that are not UTF-8.
            with (folder / name).open("x", encoding="utf-8", errors="replace", newline="") as file:
                file.write(text)
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror}. Choose a folder that you can write to."
        ) from error
