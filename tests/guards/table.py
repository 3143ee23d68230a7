"""Reads the tables of guards, whose format is in README.md, and holds them against the sources."""

import dataclasses
import functools
import pathlib
import re

ROOT = pathlib.Path(__file__).resolve().parents[2]
TEST_MACRO = re.compile(r"^(|HOST_|SOAK_|VM_|VM_SOAK_)TEST\(\s*(\w+),\s*(\w+)\)", re.MULTILINE)


class Fault(Exception):
    pass


@dataclasses.dataclass
class Row:
    place: str
    rule: str
    guard: str
    test: str = ""
    untested: str = ""
    edits: dict = dataclasses.field(default_factory=dict)  # For each file, a list of [old, new].

    def __str__(self):
        return f"rule {self.rule}: {self.guard}"

    def add(self, key, value):
        if key in ("test", "untested"):
            setattr(self, key, value)
        elif key == "in":
            self.edits[value] = []
        elif key == "-" and self.edits:
            self.last_edits().append([value, ""])
        elif key == "+" and self.edits and self.last_edits():
            self.last_edits()[-1][1] = value
        else:
            raise Fault(f"{self.place}: unexpected '{key}' in this row")

    def last_edits(self):
        return list(self.edits.values())[-1]

    def edited(self, file):
        if not (ROOT / file).is_file():
            raise Fault(f"there is no {file}")
        source = (ROOT / file).read_text()
        for old, new in self.edits[file]:
            found = list(pattern_of(old).finditer(source))
            if len(found) != 1:
                raise Fault(f"{file} has '{old}' {len(found)} times, where once is expected")
            source = source[: found[0].start()] + new + source[found[0].end() :]
        return source

    def test_file(self):
        return known_tests()[self.test][0]

    def where(self):
        if self.test_file().startswith("tests/unit/"):
            return "unit"
        return "vm" if known_tests()[self.test][1].startswith("VM_") else "host"

    def check(self):
        if bool(self.test) == bool(self.untested):
            raise Fault("a row has either `test` or `untested`")
        if not any(self.edits.values()):
            raise Fault("the row removes nothing")
        if not any(file.endswith(".cpp") for file in self.edits):
            raise Fault("after a header, name the source file to compile with it")
        for file in self.edits:
            self.edited(file)
        # A test is chosen by a part of its name.
        if self.test and [name for name in known_tests() if self.test in name] != [self.test]:
            raise Fault(f"'{self.test}' must name one test, and be part of no other's name")


def pattern_of(text):
    """Matches the same words and signs, however the lines are broken."""
    return re.compile(r"\s*".join(map(re.escape, re.findall(r"\w+|\S", text))))


@functools.cache
def known_tests():
    return {
        f"{suite}.{name}": (str(path.relative_to(ROOT)), kind)
        for tier in ("unit", "system", "vm")
        for path in (ROOT / "tests" / tier).glob("*_test.cpp")
        for kind, suite, name in TEST_MACRO.findall(path.read_text())
    }


def read_table(path):
    rows = []
    for number, line in enumerate(path.read_text().splitlines(), 1):
        key, _, value = line.strip().partition(" ")
        place = f"{path.relative_to(ROOT)}:{number}"
        if not key or key.startswith("#"):
            continue
        if start := re.fullmatch(r"rule ([1-9]): (.+)", line):
            rows.append(Row(place, *start.groups()))
        elif rows:
            rows[-1].add(key, value.strip())
        else:
            raise Fault(f"{place}: expected 'rule N: WHAT IS GUARDED'")
    return rows


def read_rows():
    return [row for path in sorted((ROOT / "tests/guards").glob("*.table")) for row in read_table(path)]
