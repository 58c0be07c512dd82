"""Times several ways of doing the same work, each on its own fresh copy."""

import os
import shutil
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_bytes: int | None = None


# Does the work in a folder. It times itself, so that a peer's set-up is not counted.
Attempt = Callable[[Path], Timing]


@dataclass(frozen=True)
class Contender:
    name: str
    # The fastest of these, by one trial each, is the one that is measured.
    settings: Mapping[str, Attempt]
    # Raises unless the folder holds a right result.
    verify: Callable[[Path], None]


@dataclass
class Result:
    setting: str
    # What the last repetition left.
    output: Path
    timings: list[Timing] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return statistics.median(timing.seconds for timing in self.timings)

    @property
    def peak_bytes(self) -> int:
        return max(timing.peak_bytes or 0 for timing in self.timings)


def timed(call: Callable[[], object]) -> Timing:
    start = time.perf_counter()
    call()
    return Timing(time.perf_counter() - start)


def mirror(source: Path, copy: Path) -> None:
    """Makes `copy` a tree of hard links to `source`, keeping the links that it already has."""
    copy.mkdir(parents=True, exist_ok=True)
    missing = {entry.name: entry for entry in os.scandir(source)}
    for entry in list(os.scandir(copy)):
        original = missing.get(entry.name)
        if entry.is_dir(follow_symlinks=False):
            if not (original and original.is_dir()):
                shutil.rmtree(entry)
        elif original and original.inode() == entry.inode():
            del missing[entry.name]
        else:
            Path(entry).unlink()
    for name, original in missing.items():
        if original.is_dir():
            mirror(source / name, copy / name)
        else:
            os.link(original, copy / name)


def fresh_copy(source: Path, copy: Path) -> Path:
    mirror(source, copy)
    os.sync()
    return copy


def race(source: Path, scratch: Path, contenders: list[Contender], repeat: int) -> list[Result]:
    """Takes turns, so that a slow spell on the machine falls on every side."""

    def attempt(contender: Contender, setting: str) -> Timing:
        timing = contender.settings[setting](fresh_copy(source, scratch / contender.name))
        label = f"{source.name}: {contender.name} {setting}".strip()
        print(f"{label}: {timing.seconds:.3f} s", file=sys.stderr)
        return timing

    def best_setting(contender: Contender) -> str:
        if len(contender.settings) == 1:
            return next(iter(contender.settings))
        return min(contender.settings, key=lambda setting: attempt(contender, setting).seconds)

    results = [Result(best_setting(side), scratch / side.name) for side in contenders]
    for _ in range(repeat):
        for contender, result in zip(contenders, results, strict=True):
            result.timings.append(attempt(contender, result.setting))
    for contender, result in zip(contenders, results, strict=True):
        contender.verify(result.output)
    return results
