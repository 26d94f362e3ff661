"""The Ascend C API, as rows. Every module here that has ``ROWS`` is read."""
