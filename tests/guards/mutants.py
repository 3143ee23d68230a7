"""Builds programs that lack a guard, in a scratch directory. The checkout is only read."""

import os
import re
import shlex
import shutil
import subprocess

from table import ROOT, Fault

# Parsing these takes most of the time that a file needs at -O0. A row that edits a header goes without.
PRECOMPILED = ("<algorithm>", "<functional>", "<memory>", '"helper/shared/perform.h"')


def from_make(name):
    return shlex.split(os.environ["GUARDS_" + name])


def call(*words):
    done = subprocess.run([str(word) for word in words], cwd=ROOT, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise Fault(f"{words[0]} failed:\n{done.stderr[:2000]}")
    return done.stdout


def libraries_of(program):
    return ["-l:" + name for name in re.findall(r"NEEDED.*\[(lib.*)\]", call("readelf", "--dynamic", program))]


def source_of(compiled):
    return compiled.partition("/obj/")[2].removesuffix(".o") + ".cpp"


def link(program, *inputs):
    call(*from_make("LINK"), *(["-fuse-ld=gold"] if shutil.which("ld.gold") else []), "-s", "-o", program, *inputs)


class Workshop:
    def __init__(self, scratch, programs, unit_tests):
        self.scratch = scratch
        check = call("pkg-config", "--libs", "check").split()  # A static library.
        self.objects = {name: objects for name, *objects in map(str.split, from_make("PROGRAMS"))}
        self.libraries = {name: libraries_of(programs / name) for name in self.objects}
        self.libraries["unit"] = check + libraries_of(unit_tests)
        self.header = scratch / "common.h"
        self.header.write_text("".join(f"#include {name}\n" for name in PRECOMPILED))
        call(*from_make("COMPILE"), "-x", "c++-header", self.header, "-o", f"{self.header}.gch")
        self.unit_archive = scratch / "unit.a"
        call("ar", "qcsT", self.unit_archive, *(ROOT / each for each in from_make("UNIT")))

    def build(self, row, name):
        """Returns a directory of those of root's programs that the row's edits change, or for a unit test a program."""
        directory = self.scratch / f"{name}.sources"
        for file in row.edits:
            (directory / file).parent.mkdir(parents=True, exist_ok=True)
            (directory / file).write_text(row.edited(file))
        header = [] if any(file.endswith(".h") for file in row.edits) else ["-include", self.header]
        changed = {file: self.compile(directory, file, header) for file in row.edits if file.endswith(".cpp")}
        made = self.scratch / name
        if row.where() == "unit":
            test = [each for each in from_make("UNIT") if source_of(each) == row.test_file()]
            link(made, *changed.values(), *test, self.unit_archive, *self.libraries["unit"])
        else:
            made.mkdir()
            for program, objects in self.objects.items():
                # The linker keeps the first copy of an inline function.
                if first := [changed[source_of(each)] for each in objects if source_of(each) in changed]:
                    rest = [each for each in objects if source_of(each) not in changed]
                    link(made / program, *first, *rest, *self.libraries[program])
        shutil.rmtree(directory)
        return made

    def compile(self, directory, file, header):
        made = (directory / file).with_suffix(".o")
        call(*from_make("COMPILE"), "-iquote", directory, *header, "-c", directory / file, "-o", made)
        return made
