"""The human audit, from Python: size it, draw it, and take the labels back."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from goldcheck.api.runs import StudyFile
    from goldcheck.auditing.add import AuditReturn
    from goldcheck.auditing.draw import AuditDraw
    from goldcheck.auditing.plan import StudyPlan


def plan(study: "StudyFile", width: float = 0.1, *, accuracy: float | None = None) -> "StudyPlan":
    """The labels needed for 95% intervals no wider than `width`, from end to end."""
    from goldcheck.auditing.plan import plan_study_audit
    from goldcheck.study.loading import load_study

    return plan_study_audit(load_study(study), width, accuracy)


def draw(
    study: "StudyFile",
    n: int | None = None,
    *,
    stratify: bool | str = False,
    out: str | PathLike[str] | None = None,
) -> "AuditDraw":
    """Draw from the units that no audit covers yet, and write a blind sheet.

    Without `n`, the first draw takes 300 and later ones go on at its rate. If every unit is
    covered, `n` draws that many more. `stratify` is true, or the variable to stratify by.
    """
    from goldcheck.auditing.draw import draw_audit
    from goldcheck.study.loading import load_study

    settings = load_study(study)
    variable = next(iter(settings.codebook.variables)) if stratify is True else stratify or None
    return draw_audit(settings, n, variable, None if out is None else Path(out))


def cancel(study: "StudyFile") -> dict[str, Any]:
    """Take back the last draw, if none of its labels has been added."""
    from goldcheck.auditing.cancel import cancel_audit
    from goldcheck.study.loading import load_study

    return cancel_audit(load_study(study))


def add(
    study: "StudyFile",
    *sheets: str | PathLike[str],
    coder: str | None = None,
    encoding: str | None = None,
) -> "AuditReturn":
    """Store filled sheets. Each file is one coder's, unless it has a `coder` column."""
    from goldcheck.auditing.add import add_sheets
    from goldcheck.study.loading import load_study

    return add_sheets(load_study(study), [Path(sheet) for sheet in sheets], coder, encoding)
