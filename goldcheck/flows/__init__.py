"""Prefect flows, and the server that they report to."""

import os

from goldcheck.flows.proxies import exempt_loopback

# Prefect reads these as it is imported, so they are set before any module here imports it.
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
}
os.environ.update(NO_TELEMETRY)
exempt_loopback()  # a worker's run opens its websocket before any of our functions is called
