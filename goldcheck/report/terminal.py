from typing import Any

from rich.console import Console


def print_summary(results: dict[str, Any], console: Console) -> None:
    console.print(results["run"])
