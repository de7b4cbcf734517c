"""One module per command, joining the layers below."""
