"""One suite's figures, as a table and as `target/bench/SUITE.json`."""

import json
import os
import platform
import sys
from collections.abc import Sequence

from localcluster.spec import TARGET

DIRECTORY = TARGET / "bench"


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


class Report:
    """The file is written after each figure, so that an interrupted run keeps what it has."""

    def __init__(self, suite: str) -> None:
        self.file = DIRECTORY / f"{suite}.json"
        self.figures: dict[str, float] = {}
        self.details: dict[str, object] = {}
        self._rows = [["ID", "FIGURE", "TARGET", ""]]
        DIRECTORY.mkdir(parents=True, exist_ok=True)

    def add(
        self, name: str, value: float, least: float | None = None, most: float | None = None
    ) -> None:
        self.figures[name] = value
        target = f"at least {least}" if least else f"at most {most}" if most else "-"
        missed = (least is not None and value < least) or (most is not None and value > most)
        self._rows.append([name, f"{value:.3f}", target, "MISSED" if missed else ""])
        machine = {"cores": os.cpu_count(), "kernel": platform.release()}
        whole = {"figures": self.figures, "machine": machine, "details": self.details}
        self.file.write_text(json.dumps(whole, indent=1) + "\n")

    def print(self) -> None:
        print(f"\n{table(self._rows)}\n\nWritten to {self.file}")
