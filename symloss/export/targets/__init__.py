"""The printers: each turns a `Program` into the text of a standalone module."""
