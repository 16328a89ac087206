"""Finds the formulas in a program's `explain --json` that are not in the program's own names."""

import json
import re
import struct
import subprocess
from collections.abc import Iterator
from pathlib import Path

# All that a formula may have besides the program's names. docs/hovers.md defines them.
DEFINED = {"length", "Σ", "min", "max", "round_up", "if", "then", "else", "thread", "task", "block", "lane", "bucket"}
DEFINED |= {*"ijklmnop", *"TBLH", "bool", *(f"{kind}{bits}" for kind in "iuf" for bits in (8, 16, 32, 64))}
NAME = r"[^\W\d][\w']*"
# Source text with its place, a kernel or a parameter, and an attribute.
NO_FORMULA = r"`[^`]*` \((?:line |[^ ]*:)\d+\)|`[^` ]*#\d+[.\w]*`|`#\[[^`]*`"
IN_SENTENCES = r"`([^`]*)`|(?:Allocates|buckets take) (.*?) bytes"
IN_CELLS = r"(.*) (?:elements?|thread blocks?|bytes)|(?:element )?(.*) is at (.*)"


def code_of(path: Path, seen: set[Path]) -> str:
    """With that of its imports, and without comments."""
    if path in seen or not path.is_file():
        return ""
    seen.add(path)
    code = re.sub("--.*", "", path.read_text(errors="replace"))
    imports = ((path.parent / f"{name}.fut").resolve() for name in re.findall(r'import\s*"([^"]*)"', code))
    return "\n".join([code, *(code_of(imported, seen) for imported in imports)])


def bit_patterns(code: str) -> set[str]:
    """What its numbers would read as if they were floats and were printed as integers."""
    numbers = {float(it) for it in re.findall(r"(?<![\w.])\d{1,30}(?:\.\d+)?", code)} - {0}
    forms = [("f", "I"), ("d", "Q")]
    return {str(struct.unpack(bits, struct.pack(real, it))[0]) for it in numbers for real, bits in forms}


def formulas_in(explanations: list[dict]) -> Iterator[str]:
    files = (file for explanation in explanations for file in explanation["files"])
    for note in (note for file in files for line in file["lines"] for note in line["notes"]):
        matches = [*re.finditer(IN_SENTENCES, re.sub(NO_FORMULA, "", note["text"]))]
        # A row's first cell is a name, and its second a formula.
        matches += [re.fullmatch(IN_CELLS, row[1]) for row in note["rows"] if len(row) > 1]
        yield from (group for match in matches if match for group in match.groups() if group)


def faults(binary: str, path: Path, target: str) -> list[str] | None:
    """None if the program does not compile."""
    command = [binary, "explain", "--all", "--json", "--libraries", f"--target={target}", str(path)]
    finished = subprocess.run(command, capture_output=True, encoding="utf-8")
    if finished.returncode != 0:
        return None
    code = code_of(path.resolve(), set())
    known, bits = {*re.findall(NAME, code), *DEFINED}, bit_patterns(code)

    def is_sound(formula: str) -> bool:
        # Words name variables only after "depends on". A field's name need not be written, as a tuple's is not.
        bare = re.sub(r"⟨(?:a size that depends on ([^⟩]*)|[^⟩]*)⟩", r" \1 ", formula)
        names = re.findall(NAME, re.sub(r"\.[\w']+|\b\d[\w.]*", "", bare))
        is_simplified = "…" not in formula and "+ -" not in formula
        return is_simplified and known.issuperset(names) and bits.isdisjoint(re.findall(r"\d+", formula))

    return sorted({formula for formula in formulas_in(json.loads(finished.stdout)) if not is_sound(formula)})
