"""One module per command, named as users type it, with a function or Typer app `command`."""
