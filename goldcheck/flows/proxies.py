"""Keeping Prefect's traffic on this machine away from a proxy."""

import os
from urllib.request import getproxies, getproxies_environment

LOOPBACK = ["127.0.0.1", "localhost", "::1", "0.0.0.0"]


def exempt_loopback() -> None:
    """Through the environment, which is all that Prefect's clients and their processes read."""
    proxies = getproxies()
    exempt = proxies.pop("no", "")
    if not proxies or exempt == "*":
        return
    if not getproxies_environment():  # the system's settings, which any such variable would hide
        os.environ.update({f"{scheme}_proxy": url for scheme, url in proxies.items()})
    for name, url in os.environ.items():
        # GNOME writes this scheme. With it httpx makes no client, even for an exempt host.
        if name.lower().endswith("_proxy") and url.startswith("socks://"):
            os.environ[name] = url.replace("socks", "socks5", 1)
    hosts = dict.fromkeys(filter(None, [*exempt.split(","), *LOOPBACK]))
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = ",".join(hosts)
