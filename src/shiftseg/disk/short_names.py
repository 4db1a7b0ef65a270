"""Short names that tell users' files apart, and reveal as little of their folders as they can."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from shiftseg.disk.gdal_names import parse
from shiftseg.disk.paths import stem_of
from shiftseg.options import Settings


def short_names(depths: Mapping[Path, int]) -> dict[Path, str]:
    """Name each path by its last `depth` parts, or by more if two files would share a name."""
    choices = {
        path: [str(Path(*tail)) for tail in _tails(path)[depth - 1 :]]
        for path, depth in depths.items()
    }
    return _first_distinct(choices, str)


def model_names(paths: Iterable[str | None]) -> dict[str, str]:
    """Short names for the models that are compared. None stands for the bundled model."""
    given = set(filter(None, paths))
    names = short_names(dict.fromkeys(map(Path, given), 1))
    return {path: names[Path(path)] for path in given}


def with_model_named(options: Settings, names: Mapping[str, str]) -> Settings:
    """The options with the model's path replaced by its name from `model_names`."""
    return options | {"model": names[options["model"]]} if options.get("model") else options


def output_names(paths: Iterable[Path]) -> dict[Path, str]:
    """Each file's stem; where two share one, their suffixes and then their folders are added."""
    choices = {path: [stem_of(parse(path).as_path), *map("_".join, _tails(path))] for path in paths}
    return _first_distinct(choices, str.casefold)  # The outputs' file system may ignore case.


def some_of(names: Sequence[str], shown: int) -> str:
    """Name the first few in a message, and count the rest."""
    return ", ".join(names[:shown]) + f" and {len(names) - shown} more" * (len(names) > shown)


def _tails(path: Path) -> list[tuple[str, ...]]:
    """The last part of the path, its last two parts, and so on."""
    parts = Path(os.path.abspath(parse(path).as_path)).parts[1:]  # noqa: PTH100
    return [parts[-depth:] for depth in range(1, len(parts) + 1)]


def _first_distinct(choices: dict[Path, list[str]], fold: Callable[[str], str]) -> dict[Path, str]:
    """For each path, the first of its `choices` that is unique when compared by `fold`."""
    while True:
        # Two paths that agree even in their last choice count as one, as no choice can help.
        pairs = {(fold(names[0]), fold(names[-1])) for names in choices.values()}
        uses = Counter(first for first, _ in pairs)
        shared = [names for names in choices.values() if uses[fold(names[0])] > 1 and names[1:]]
        if not shared:
            return {path: names[0] for path, names in choices.items()}
        for names in shared:
            del names[0]
