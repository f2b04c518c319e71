"""Keeping our Prefect server to its owner: a private home, and the password's files there."""

import stat
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from goldcheck.errors import InputError

# The UI keeps its password in the browser's storage, which only a page of the server can write.
# A browser sends no fragment to a server, and `replace` leaves none behind the Back button.
SIGN_IN_PATH = "/sign-in"
SIGN_IN_PAGE = """<!doctype html><script>
if (location.hash) localStorage.setItem("prefect-password", location.hash.slice(1));
location.replace("/");
</script>"""
LINK = '<!doctype html><meta http-equiv="refresh" content="0; url={}">'


def private_home() -> Path:
    """Whoever can write to Prefect's database can have `serve` run their code."""
    from prefect.settings import get_current_settings

    home = get_current_settings().home
    with suppress(OSError):
        home.mkdir(0o700, parents=True, exist_ok=True)
        if not (mode := home.stat().st_mode) & stat.S_ISVTX:  # such as /tmp, which is everyone's
            if mode & 0o077:
                home.chmod(0o700)
            return home
    raise InputError(
        f"{home} cannot be closed to other users. Set PREFECT_HOME to a folder of your own."
    )


@dataclass(frozen=True)
class Login:
    """Files, since a link with the password would show in logs and in a browser's arguments."""

    password_file: Path
    page: Path  # signs a browser in

    @classmethod
    def at(cls, port: int) -> Self:
        from prefect.settings import get_current_settings

        stem = get_current_settings().home.absolute() / f"goldcheck-{port}"
        return cls(stem.with_suffix(".password"), stem.with_suffix(".html"))

    @classmethod
    def find(cls, api_url: str) -> Self | None:
        """That of the server which this user's `serve` has started there, if any."""
        url = urlsplit(api_url)
        if url.hostname in ("127.0.0.1", "localhost") and url.port:
            login = cls.at(url.port)
            return login if login.password_file.is_file() else None
        return None

    @contextmanager
    def offering(self, origin: str, password: str) -> Iterator[None]:
        link = f"{origin}{SIGN_IN_PATH}#{b64encode(password.encode()).decode()}"
        files = {self.password_file: password, self.page: LINK.format(link)}
        try:
            for path, content in files.items():
                try:
                    path.unlink(missing_ok=True)
                    path.touch(0o600, exist_ok=False)
                    path.write_text(content, encoding="utf-8")
                except OSError as error:
                    raise InputError(f"Cannot write {path}: {error.strerror}.") from None
            yield
        finally:
            for path in files:
                with suppress(OSError):
                    path.unlink()
