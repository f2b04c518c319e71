"""The protocol: everything that decided the labels."""

from collections.abc import Iterable, Iterator

from goldcheck.analysis.results import Results
from goldcheck.report.blocks import Facts, Heading, Paragraph
from goldcheck.report.numbers import timestamp
from goldcheck.report.parts import Part
from goldcheck.report.text import BREAK, Span, Text, joined
from goldcheck.stats.result import counted
from goldcheck.study.masking import Mask


def section(results: Results) -> Iterator[Part]:
    yield Facts(list(_facts(results)))
    if instructions := results.protocol.content.instructions:
        yield Heading("Instructions to the model")
        yield Paragraph(instructions, "verbatim")
    else:
        yield Paragraph(
            "The labels were made elsewhere, so the instructions behind them are not on record."
        )


def masked_names(mask: Mask) -> str:
    """What a mask replaces."""
    listed = [counted(len(mask.names), "listed name")] if mask.names else []
    return joined([*listed, *(f"each unit's own “{column}”" for column in mask.columns)])


def settings(table: Iterable[tuple[str, object]]) -> str:
    """Keys and their values, which may be tables again."""
    parts = []
    for key, value in table:
        if isinstance(value, dict):
            value = f"({settings(value.items())})" if value else "none"
        parts.append(f"{key} = {value}")
    return ", ".join(parts)


def _facts(results: Results) -> Iterator[tuple[str, Text]]:
    run, protocol = results.run, results.protocol.content
    yield "Hash", Span("code", results.protocol.hash)
    yield "Locked", f"{timestamp(results.protocol.locked_at)} UTC"
    service = "" if protocol.service in ("other", protocol.provider) else f" ({protocol.service})"
    yield "Provider", protocol.provider + service
    yield "Model", protocol.model
    if protocol.instructions:
        yield "Units a request", str(protocol.batch_size)
    if protocol.parameters:
        yield "Settings", settings(protocol.parameters.items())
    if protocol.columns:
        yield "Columns read", settings(protocol.columns.items())
    if protocol.simulation:
        yield "Simulation", settings(protocol.simulation)
    if run.served_models and run.source == "AI-generated":
        served = (f"{v['model']} ({counted(v['units'], 'unit')})" for v in run.served_models)
        yield "Served as", "; ".join(served)
    if mask := protocol.mask:
        masking = (
            f"“{mask.placeholder}” replaces {masked_names(mask)}. Such a name was found in "
            f"{counted(run.masked, 'unit')}."
        )
        yield "Masking", masking
    elif protocol.instructions:
        yield "Masking", "No names are masked"
    if words := protocol.max_words:
        yield "Text sent", f"At most {counted(words, 'word')}, which cut {counted(run.cut, 'unit')}"
    yield "Study seed", str(results.study.seed)
    if baseline := results.baseline:
        rival = f"The column “{baseline.column}”"
        if baseline.n_keywords is not None:
            rival = counted(baseline.n_keywords, "keyword")
        yield "Baseline", [f"{rival} for {baseline.variable}", BREAK, Span("code", baseline.hash)]
