"""The error that a user can mend, and text that is safe to show them."""


class UserError(Exception):
    """A wrong call, setting or file.

    The message says where, what and what to do. The command prints it without a traceback
    and exits with status 2.
    """


def printable(line: str) -> str:
    """Names come from the user's files, and must not steer the terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in line)
