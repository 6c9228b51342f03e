"""The errors that users see as one message, without a traceback."""

import errno

NO_ROOM = errno.ENOSPC, errno.EFBIG, errno.EDQUOT


class Error(Exception):
    """Ends a conversion. The template is formatted only when arguments are given."""

    exit_status = 1

    def __str__(self) -> str:
        if len(self.args) > 1:
            return str(self.args[0]).format(*self.args[1:])
        return super().__str__()


class ModelError(Error):
    """The model is not valid."""


class Refusal(Error):
    """The model may be valid, but mo cannot convert it exactly, or cannot write the result."""


class Fault(Error):
    """A fault in mo or in an extension. Nothing may swallow it."""


class UsageError(Error):
    """Options that are malformed or contradict each other."""

    exit_status = 2


class VerificationError(Error):
    """The converted model does not give the source's results."""

    exit_status = 3


class Inconclusive(VerificationError):
    """Verification found no difference, but could have missed one."""

    exit_status = 4


def placed(error: Error, place: str, remedy: str) -> Error:
    """The error with the place in the model where it arose. A plain one is a fault of the model, with this remedy."""
    if isinstance(error, Fault):
        return Fault(f"{place}: {error}")
    return (Refusal if isinstance(error, Refusal) else ModelError)(f"{place}: {str(error).rstrip('.')}. {remedy}.")


class blame:
    """Turns a crash in the block into an `Error` that says what was being done, and names the file and line."""

    def __init__(self, doing: str) -> None:
        self.doing = doing

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, Exception) and not isinstance(error, Error | MemoryError):
            raise crash(error, self.doing) from error


def crash(error: Exception, doing: str) -> Error:
    import os
    import sysconfig
    import traceback

    if isinstance(error, OSError) and error.errno in NO_ROOM:
        return Refusal(f"cannot write a file while {doing}: {error.strerror}. Free some disk space.")
    root = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    ours = os.path.join(root, "mo", ""), os.path.join(root, "extensions", "")
    libraries = sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), "<"
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno))
    users = [place for place in places if not place[0].startswith(ours + libraries)]
    file, line = (users or [place for place in places if place[0].startswith(ours)] or places)[-1]
    remedy = "Mend that extension." if users else "This is a fault in mo: --log_level DEBUG shows its traceback."
    return Fault(f"{type(error).__name__} while {doing}, at {file}, line {line}: {error}. {remedy}")
