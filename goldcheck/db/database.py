"""Opening a study's database, and its transactions."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import sqlalchemy as sa
from sqlalchemy import Connection

from goldcheck.db.read_only import copy_database, is_read_only
from goldcheck.db.schema import REVISION, VERSION_TABLE
from goldcheck.errors import InputError, StorageError
from goldcheck.study.settings import Study
from goldcheck.tables.privacy import make_private, private_mode

Row = dict[str, Any]
BUSY_SECONDS = 10
# A server that vanishes must fail a commit soon, and not hang it.
POSTGRESQL_TIMEOUTS = {"connect_timeout": 10, "keepalives_idle": 20, "tcp_user_timeout": 20_000}
MIGRATION_LOCK = 0x601D
MIGRATIONS = Path(__file__).parent / "migrations"
DAMAGE = ("database disk image is malformed", "file is not a database")
IF_DAMAGED = (
    "Move it away, with its -wal and -shm files, put a backup in its place if you have one, and "
    "run again. Keep any unsaved-replies file: that run recovers the replies in it."
)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def name_of(location: Path | str) -> str:
    """The file's full path, or the URL without a password."""
    if isinstance(location, Path):
        return str(location.resolve())
    url = sa.make_url(location)
    return str(url.database) if url.get_backend_name() == "sqlite" else url.render_as_string()


class Database:
    """Opening one migrates it. One from a newer goldcheck is refused untouched.

    One that is `read_only` is read, and migrated, in a temporary copy.
    """

    def __init__(self, location: Path | str) -> None:
        self.url = (
            sa.URL.create("sqlite", database=str(location.resolve()))
            if isinstance(location, Path)
            else sa.make_url(location)
        )
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self.name = name_of(location)
        self._resources, self.read_only = ExitStack(), False
        try:
            self._open()
        except BaseException:
            self._resources.close()
            raise

    def _open(self) -> None:
        url, file = self.url, Path(self.name)
        is_file = self.is_sqlite and url.database not in (None, ":memory:")
        if read_only := is_file and is_read_only(file):
            folder = self._resources.enter_context(TemporaryDirectory(prefix="goldcheck-"))
            url = url.set(database=str(copy_database(file.resolve(), Path(folder))))
        elif is_file:
            _keep_private(file)
        # Parameters hold corpus text, which must stay out of error messages.
        try:
            self.engine = sa.create_engine(
                url,
                hide_parameters=True,
                pool_pre_ping=True,
                connect_args={} if self.is_sqlite else POSTGRESQL_TIMEOUTS,
            )
        except ImportError:
            raise InputError(
                "PostgreSQL needs goldcheck's `postgres` extra: `uv sync --extra postgres`."
            ) from None
        self._resources.callback(self.engine.dispose)
        if self.is_sqlite:
            sa.event.listen(self.engine, "connect", _configure_sqlite)
        self._migrate()
        self.read_only = read_only

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def require_writable(self, purpose: str = "This") -> None:
        if self.read_only:
            raise StorageError(
                f"{purpose} must write to {self.name}, which is read-only, or in a read-only "
                "folder. Get permission to write, or work on a copy of the study."
            )

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except (sa.exc.DBAPIError, self.engine.dialect.loaded_dbapi.Error) as error:
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            raise self._failure(cause) from error

    def _failure(self, cause: str) -> StorageError:
        advice = f" {IF_DAMAGED}" if cause.endswith(DAMAGE) else ""
        return StorageError(f"The database {self.name} failed: {cause}.{advice}")

    def check_afresh(self) -> None:
        """Read a SQLite file as the next run will: open connections remember what it has lost."""
        if self.is_sqlite:
            self.engine.dispose()
            with self.read() as connection:
                if connection.exec_driver_sql("PRAGMA quick_check(1)").scalar() != "ok":
                    raise self._failure(DAMAGE[0])

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A consistent view."""
        with self.connect() as connection:
            connection.exec_driver_sql(
                "BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            )
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction, committed if the block ends without an error."""
        self.require_writable()
        with self.connect() as connection:
            connection.exec_driver_sql(
                "BEGIN IMMEDIATE" if self.is_sqlite else f"SET LOCAL lock_timeout='{BUSY_SECONDS}s'"
            )
            yield connection
            connection.commit()

    def _migrate(self) -> None:
        with self.read() as connection:
            found = None
            if sa.inspect(connection).has_table(VERSION_TABLE):
                found = connection.scalar(sa.text(f"SELECT version_num FROM {VERSION_TABLE}"))
        if found == REVISION:
            return
        if found is not None and found > REVISION:
            raise InputError(
                f"{self.name} was written by a newer goldcheck (format {found}; this one reads up "
                f"to {REVISION}). Upgrade goldcheck to open it."
            )
        from alembic import command, config  # slow to import, and rarely needed

        if self.is_sqlite:
            with self.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        with self.write() as connection:
            if not self.is_sqlite:  # two first runs must not both create the tables
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(MIGRATION_LOCK)))
            settings = config.Config(attributes={"connection": connection})
            settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
            command.upgrade(settings, REVISION)


def database_exists(study: Study) -> bool:
    location = study.database_location
    return not isinstance(location, Path) or location.exists()


def not_run_yet(study: Study) -> InputError:
    return InputError(f"{study.path} has not been run yet. Start with `goldcheck run`.")


def open_database(study: Study, *, create: bool = False) -> Database:
    if not create and not database_exists(study):
        raise not_run_yet(study)
    location = study.database_location
    if isinstance(location, Path) and (location.is_dir() or not location.parent.is_dir()):
        raise InputError(
            f"{study.path}: database: {location} cannot be a file. Name one in an existing folder."
        )
    return Database(location)


def _keep_private(file: Path) -> None:
    """SQLite gives the files that it makes beside a database the permissions of that."""
    with suppress(OSError):  # it exists, or SQLite will say why it cannot
        file.touch(private_mode(file), exist_ok=False)
    for ending in ("", "-wal", "-shm"):
        make_private(Path(f"{file}{ending}"))


def _configure_sqlite(connection: Any, _: object) -> None:
    connection.isolation_level = None  # `read` and `write` begin transactions themselves
    connection.execute(f"PRAGMA busy_timeout={BUSY_SECONDS * 1000}")
    connection.execute("PRAGMA foreign_keys=ON")
    connection.execute("PRAGMA synchronous=FULL")  # a paid reply must survive a power cut
    connection.execute("PRAGMA cache_size=-64000")
