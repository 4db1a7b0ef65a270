"""Keeping a tile's bulky results, compressed, for a later pass. Tasks pass on only handles."""

import pickle
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Generic, TypeVar

import imagecodecs

Value = TypeVar("Value")


@dataclass(frozen=True, slots=True)
class Spilled(Generic[Value]):
    """A handle on one value: its bytes, or their place in a file."""

    place: bytes | Path
    start: int = 0
    length: int = 0

    def load(self) -> Value:
        packed = self.place
        if isinstance(packed, Path):
            with packed.open("rb") as file:
                file.seek(self.start)
                packed = file.read(self.length)
        value: Value = pickle.loads(imagecodecs.zstd_decode(packed))
        return value


@dataclass(frozen=True)
class Spill:
    folder: Path | None = None
    """A private scratch folder that all workers see. Without one, values stay in memory."""

    def put(self, value: Value) -> Spilled[Value]:
        return self.put_all([value])[0]

    def put_all(self, values: Iterable[Value]) -> list[Spilled[Value]]:
        """Store values that are to be loaded one by one."""
        packed = [bytes(imagecodecs.zstd_encode(pickle.dumps(each, 5), level=1)) for each in values]
        if self.folder is None:
            return [Spilled(each) for each in packed]
        # The name is random, so a task that is rerun after its worker died starts a fresh file.
        path = self.folder / uuid.uuid4().hex
        with path.open("wb") as file:
            file.writelines(packed)
        starts = accumulate(map(len, packed), initial=0)
        return [
            Spilled(path, start, len(each)) for start, each in zip(starts, packed, strict=False)
        ]
