"""Which versions of a model have answered under one name."""

from typing import TypedDict

from sqlalchemy import Connection

from goldcheck.db import runs


class ServedModel(TypedDict):
    model: str
    units: int
    first_run: int
    last_run: int


def served_models(connection: Connection, protocol_id: int) -> list[ServedModel]:
    """Each version in order of appearance, with the units that it labelled and in which runs."""
    versions: dict[str, ServedModel] = {}
    for run in runs.list_runs(connection):
        if run["protocol_id"] == protocol_id:
            for model, units in runs.usage_of(connection, run)["served"].items():
                first = ServedModel(model=model, units=0, first_run=run["id"], last_run=run["id"])
                version = versions.setdefault(model, first)
                version.update({"units": version["units"] + units, "last_run": run["id"]})
    return list(versions.values())


def drift_warning(served: list[ServedModel]) -> str | None:
    if len(served) < 2:
        return None
    versions = "; ".join(
        f"{version['model']} labelled {version['units']:,} units, from run {version['first_run']}"
        for version in served
    )
    return f"The model behind this name has changed: {versions}."
