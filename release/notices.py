"""Prints the crates that a binary for this platform may hold, and the licence texts that they ship."""

import json
import re
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NOTICE_NAME = re.compile(r"(licen[cs]e|copying|copyright|notice|unlicense)([-_.].*)?", re.IGNORECASE)
SOURCE_SUFFIXES = {".rs", ".c", ".h", ".py", ".sh", ".toml"}
RULE = "=" * 100


@dataclass(frozen=True, order=True)
class Crate:
    label: str
    licence: str
    authors: str
    directory: Path

    def notices(self) -> list[Path]:
        """At any depth, since a crate that bundles a C library keeps that one's licence beside its sources."""
        named = (path for path in self.directory.rglob("*") if NOTICE_NAME.fullmatch(path.name))
        return sorted(path for path in named if path.is_file() and path.suffix not in SOURCE_SUFFIXES)


def cargo(*arguments: str) -> str:
    command = ["cargo", *arguments, "--locked", "--all-features"]
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def linked_crates() -> list[Crate]:
    tree = cargo("tree", "--package=sqarrow", "--edges=normal,no-proc-macro", "--prefix=none", "--color=never")
    linked = {" ".join(line.split()[:2]) for line in tree.splitlines()}
    crates = (
        Crate(
            label=f"{package['name']} v{package['version']}",
            licence=package["license"] or "see its text",
            authors=", ".join(package["authors"]),
            directory=Path(package["manifest_path"]).parent,
        )
        for package in json.loads(cargo("metadata", "--format-version=1"))["packages"]
        if package["source"]
    )
    return sorted(crate for crate in crates if crate.label in linked)


def page(crates: list[Crate]) -> str:
    lines = [
        "sqarrow is built with these Rust crates. Some are only in builds with optional features. Every licence text",
        "that they ship follows, also those of alternatives that are not taken and of tools that are not built.",
        "",
    ]
    holders: defaultdict[str, list[str]] = defaultdict(list)
    for crate in crates:
        notices = crate.notices()
        credit = f" (by {crate.authors})" if crate.authors and not notices else ""
        lines.append(f"{crate.label}: {crate.licence}{credit}")
        for path in notices:
            text = path.read_text(encoding="utf-8", errors="replace").strip("\n")
            holders[text].append(f"{crate.label}, {path.relative_to(crate.directory)}")
    for text, places in holders.items():
        lines += ["", RULE, *places, RULE, "", text]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    sys.stdout.buffer.write(page(linked_crates()).encode())
