"""The human audit, from Python: size it, draw it, and take the labels back."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from goldcheck.api import File, load

if TYPE_CHECKING:
    from goldcheck.auditing.add import AuditReturn
    from goldcheck.auditing.draw import AuditDraw
    from goldcheck.auditing.plan import StudyPlan


def plan(study: File, width: float = 0.1, *, accuracy: float | None = None) -> "StudyPlan":
    """The labels needed for 95% intervals no wider than `width`, from end to end."""
    from goldcheck.auditing.plan import plan_study_audit

    return plan_study_audit(load(study), width, accuracy)


def draw(
    study: File,
    n: int | None = None,
    *,
    stratify: bool | str = False,
    out: File | None = None,
) -> "AuditDraw":
    """Draw from the units that no audit covers yet, and write a blind sheet.

    Without `n`, the first draw takes 300 and later ones go on at its rate. If every unit is
    covered, `n` draws that many more. `stratify` is true, or the variable to stratify by.
    """
    from goldcheck.auditing.draw import draw_audit

    settings = load(study)
    variable = next(iter(settings.codebook.variables)) if stratify is True else stratify or None
    return draw_audit(settings, n, variable, None if out is None else Path(out))


def cancel(study: File) -> dict[str, Any]:
    """Take back the last draw, if none of its labels has been added."""
    from goldcheck.auditing.draw import cancel_audit

    return cancel_audit(load(study))


def add(
    study: File,
    *sheets: File,
    coder: str | None = None,
    encoding: str | None = None,
) -> "AuditReturn":
    """Store filled sheets. Each file is one coder's, unless it has a `coder` column."""
    from goldcheck.auditing.add import add_sheets

    return add_sheets(load(study), [Path(sheet) for sheet in sheets], coder, encoding)
