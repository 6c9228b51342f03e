"""The errors that users see as one message, without a traceback."""


class Error(Exception):
    """A model that cannot be converted. The template is formatted only when arguments are given."""

    exit_status = 1

    def __str__(self) -> str:
        if len(self.args) > 1:
            return str(self.args[0]).format(*self.args[1:])
        return super().__str__()


class UsageError(Error):
    """Options that are malformed or contradict each other."""

    exit_status = 2
