"""Methods that users provide: Python functions, commands and files of predictions."""
