"""The report: one self-contained HTML page."""

from collections.abc import Iterator
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup, escape

from goldcheck.analysis.results import Results
from goldcheck.report.blocks import Heading, Notes, Paragraph
from goldcheck.report.layout import Chapter, chapters
from goldcheck.report.parts import Part
from goldcheck.report.sections.run import byline
from goldcheck.report.text import Span, Text, with_code

MARKUP = {
    "bold": "<b>{}</b>",
    "italic": "<i>{}</i>",
    "code": "<code>{}</code>",
    "muted": '<span class="muted">{}</span>',
    "name": "<bdi>{}</bdi>",
    "small": "<br><small>{}</small>",
    "mark": '<span class="mark">{}</span>',
    "link": '<a href="#{anchor}">{}</a>',  # to the chapter of that name
    "break": "<br>",
}


def render_report(results: Results) -> str:
    found = list(chapters(results))
    findings = Chapter("findings", "Findings", "Findings", list(_findings(results, found)))
    return _template().render(
        name=results.study.name,
        run=f"{'pilot' if results.run.is_pilot else 'run'} {results.run.id}",
        notices=[Paragraph(with_code(n.text), f"notice {n.kind}") for n in results.notices],
        byline=byline(results),
        chapters=[findings, *found],
    )


def _findings(results: Results, found: list[Chapter]) -> Iterator[Part]:
    with_findings = [chapter for chapter in found if chapter.findings]
    for chapter in with_findings:
        if len(results.variables) > 1:
            yield Heading(chapter.name)
        yield Notes(chapter.findings, "findings")
    if not with_findings:
        yield Paragraph(["There are no results. ", Span("link", "Failures"), " gives the reasons."])
    if results.left_out:
        yield Heading("Left out")
        yield Notes([with_code(sentence) for sentence in results.left_out])


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("goldcheck.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["styled"] = _styled
    return environment.get_template("report.html.jinja")


def _styled(text: Text) -> Markup:
    """`Markup.format` escapes what it is given."""
    if isinstance(text, Span):
        return Markup(MARKUP[text.style]).format(text.text, anchor=text.text.lower())
    return escape(text) if isinstance(text, str) else Markup().join(map(_styled, text))
