"""Rows kept as they arrive, in SQLite, so that an interrupted sweep loses none."""

from __future__ import annotations

import contextlib
import functools
import json
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from aicore_sim.frontends.inputs import digest_file

FORMAT = 1
_APPLICATION_ID = int.from_bytes(b"AISW")


class Store:
    def __init__(self, path: Path | None) -> None:
        """With no path, it lasts only as long as the sweep."""
        self._digest_file = functools.cache(digest_file)
        self._path = path
        with self._explaining():
            self._database = sqlite3.connect(path or ":memory:", isolation_level=None, timeout=60)
            self._open(path)

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, json.JSONDecodeError) as error:
            # SQLite's operational errors are those of the disk: it is full, read-only or locked.
            on_disk = isinstance(error, sqlite3.OperationalError)
            fix = "its rows are kept, so mend that and run again" if on_disk else "move it away to start again"
            raise ValueError(f"cannot use {self._path} as a sweep's store ({error}); {fix}") from None

    def _open(self, path: Path | None) -> None:
        database = self._database
        owner, version = (
            database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")
        )
        if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
            database.executescript(
                f"BEGIN; PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {FORMAT};"
                "CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, configuration, result, files); COMMIT"
            )
        elif owner != _APPLICATION_ID:
            raise sqlite3.DatabaseError("it is another program's database")
        elif version > FORMAT:
            raise ValueError(f"{path} has format {version}, and this release reads up to {FORMAT}: upgrade aicore-sim")

    def get(self, key: str) -> dict[str, Any] | None:
        """The stored result, unless a file that it rests on has changed."""
        with self._explaining():
            found = self._database.execute("SELECT result, files FROM results WHERE key = ?", (key,)).fetchone()
            if found is None or any(self._digest_file(file) != old for file, old in json.loads(found[1]).items()):
                return None
            result: dict[str, Any] = json.loads(found[0])
        return result

    def put(self, key: str, configuration: dict[str, Any], result: dict[str, Any], files: dict[str, str]) -> None:
        row = key, *map(json.dumps, (configuration, result, files))
        with self._explaining():
            self._database.execute("INSERT OR REPLACE INTO results VALUES (?, ?, ?, ?)", row)

    def close(self) -> None:
        self._database.close()
