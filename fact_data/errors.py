"""The error for input that is not what it should be."""


class DataError(ValueError):
    """A file, table or message cannot be used. The text names the cause, for users to read."""
