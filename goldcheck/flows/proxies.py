"""Keeping Prefect's traffic on this machine away from a proxy."""

import os
import re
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
        # With any other kind of SOCKS, such as GNOME's, httpx makes no client for any host.
        if name.lower().endswith("_proxy"):
            os.environ[name] = re.sub(r"(?i)^socks(4a?)?://", "socks5://", url)
    hosts = dict.fromkeys(filter(None, [*exempt.split(","), *LOOPBACK]))
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = ",".join(hosts)
