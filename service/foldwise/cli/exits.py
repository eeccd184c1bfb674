"""How `foldwise evaluate` ends."""

from foldwise.errors import FoldwiseError

PASSED, FAILED, REFUSED, UNAVAILABLE, INTERRUPTED = 0, 1, 2, 3, 130
KEY_VARIABLE = "FOLDWISE_API_KEY"
CALLERS_MISTAKES = (400, 404, 413, 422)


class CommandError(Exception):
    def __init__(self, message: str, exit_code: int = REFUSED) -> None:
        super().__init__(message)
        self.exit_code = exit_code


def command_error(error: FoldwiseError) -> CommandError:
    """An error of the client's, with its exit code."""
    if error.code == "unauthorized":
        return CommandError(f"The service needs a valid key in {KEY_VARIABLE}.", UNAVAILABLE)
    return CommandError(str(error), REFUSED if error.status in CALLERS_MISTAKES else UNAVAILABLE)
