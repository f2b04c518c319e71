from typing import Any


def render_report(results: dict[str, Any]) -> str:
    return ""
