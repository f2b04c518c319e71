"""A run's results as short Markdown pages. They name categories, and never quote the corpus."""

import re
from collections.abc import Iterator

from goldcheck.analysis.results import Results
from goldcheck.report.blocks import Heading, Notes, Paragraph, Plot, Table
from goldcheck.report.layout import every_chapter
from goldcheck.report.parts import Artifact
from goldcheck.report.sections.run import coverage, provenance
from goldcheck.report.text import Text, unstyled

PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")


def pages(results: Results) -> dict[str, str]:
    """By name. Each starts with the notices, since it may be the only one that is read."""
    head = [f"**{escape(notice)}**" for notice in _notices(results)]
    head += map(escape, provenance(results))
    bodies: dict[str, list[str]] = {}
    for chapter in every_chapter(results):
        for part in (part for part in chapter.parts if isinstance(part, Artifact)):
            bodies.setdefault(part.page, []).extend(_render(part))
    if "shares" in bodies:
        bodies["shares"] += map(escape, results.left_out)
    return {name: "\n\n".join(head + body) for name, body in bodies.items()}


def escape(text: Text) -> str:
    return PUNCTUATION.sub(r"\\\g<0>", " ".join(unstyled(text).split()))


def _notices(results: Results) -> Iterator[str]:
    run = results.run
    if run.status != "complete":  # in our own words: a provider's message can quote a text
        yield f"{run.status.title()} run. {coverage(run)}"
    yield from (n.text for n in results.notices if n.kind not in ("partial", "failed"))


def _render(artifact: Artifact) -> Iterator[str]:
    for block in artifact.blocks:
        match block:
            case Heading(text):
                yield f"### {escape(text)}"
            case Paragraph(text):
                yield escape(text)
            case Notes(sentences):
                yield from map(escape, sentences)
            case Plot():
                yield f"![{escape(block.alt)}]({block.image})"
            case Table(titles, rows, caption):
                if caption:
                    yield escape(caption)
                lines = [map(escape, titles), ["---"] * len(titles)]
                lines += [map(escape, row) for row in rows]
                yield "\n".join(f"| {' | '.join(line)} |" for line in lines)
