"""The error for anything that the user can put right."""


class InputError(ValueError):
    """Bad input. The message names the cause and the fix; the command line shows it without a traceback."""
