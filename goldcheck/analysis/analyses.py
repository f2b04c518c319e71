"""How an analysis is declared. The fields of `Results` are the list of them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar, cast

from goldcheck.analysis.evidence import Evidence

T = TypeVar("T", covariant=True)


@dataclass(frozen=True)
class Analysis(Generic[T]):
    """`warnings` stand above the results. `left_out` says why a part of this one is missing."""

    title: str  # of its Prefect task
    run: Callable[[Evidence], T]
    wanted: Callable[[Evidence], bool] = lambda evidence: True
    warnings: Callable[[Evidence, T], Iterable[str]] = lambda evidence, result: ()
    left_out: Callable[[Evidence, T], Iterable[str]] = lambda evidence, result: ()


Submit = Callable[[Mapping[str, Analysis[Any]], Evidence], dict[str, Any]]


def declared(analysis: Analysis[T]) -> T:
    """The field that holds this analysis's result. The field's name is that in results.json."""
    return cast(T, field(metadata={"analysis": analysis}))


def in_turn(analyses: Mapping[str, Analysis[Any]], evidence: Evidence) -> dict[str, Any]:
    return {name: analysis.run(evidence) for name, analysis in analyses.items()}
