"""What can go wrong. Files that the system refuses raise the usual kinds of `OSError`."""


class UnbraidError(Exception):
    """The base of this package's exceptions."""


class InputError(UnbraidError, ValueError):
    """The data cannot be used as it is."""


class FormatError(InputError):
    """A file's contents or name do not suit."""


class ParameterError(UnbraidError, ValueError):
    """A setting is out of range, or does not suit the data."""


class DivergenceError(UnbraidError, ArithmeticError):
    """The computation diverged or froze."""


class DataWarning(UserWarning):
    """The job was done, with something to know: what was left out of a fit, for one."""
