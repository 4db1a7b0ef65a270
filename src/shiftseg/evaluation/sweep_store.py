"""The scores that a sweep has made so far, kept so that it can resume.

Each score is filed under everything that it depends on, so a lookup can only ever find what
running the job again would give.
"""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from shiftseg.errors import FileError

FORMAT = 1


class Store(sqlite3.Connection):
    """Scores under two digests: the *sample* of the files read, and the *recipe* of the options."""

    def scores_of(self, sample: str) -> dict[str, dict[str, float]]:
        query = "SELECT recipe, scores FROM scores WHERE sample = ?"
        return {name: json.loads(each) for name, each in self.execute(query, [sample])}

    def add(self, sample: str, scores: Mapping[str, Mapping[str, float]]) -> None:
        """Keep all of these, by recipe, or none if the process is killed meanwhile."""
        rows = [(sample, recipe, json.dumps(each)) for recipe, each in scores.items()]
        with self:
            self.executemany("INSERT OR REPLACE INTO scores VALUES (?, ?, ?)", rows)


@contextmanager
def open_store(path: Path | None) -> Iterator[Store]:
    """Open or create the store at `path`; without one, a store that lasts for the block."""
    try:
        with closing(sqlite3.connect(path or ":memory:", timeout=60, factory=Store)) as store:
            (found,) = store.execute("PRAGMA user_version").fetchone()
            if found > FORMAT:
                raise FileError(f"{path} was written by a newer shiftseg: upgrade to resume it")
            store.execute(
                "CREATE TABLE IF NOT EXISTS scores (sample TEXT, recipe TEXT, scores TEXT, "
                "PRIMARY KEY (sample, recipe)) WITHOUT ROWID"
            )
            store.execute(f"PRAGMA user_version = {FORMAT}")
            yield store
    except sqlite3.Error as error:
        raise FileError(
            f"cannot keep the sweep's progress in {path} ({error}): name another folder"
        ) from error
