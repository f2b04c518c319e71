"""The errors that goldcheck raises on purpose, one for each remedy."""


class GoldcheckError(Exception):
    """A failure whose message is written for the user and needs no traceback."""

    exit_status = 1


class InputError(GoldcheckError, ValueError):
    """A file, setting or argument is wrong. The message names the place and the remedy."""

    exit_status = 2


class NotConfirmedError(GoldcheckError):
    """The run would spend money that nobody has agreed to."""

    exit_status = 2


class AlreadyRunningError(GoldcheckError):
    """Another process is running this study."""


class StorageError(GoldcheckError):
    """The study's database cannot be read or written."""
