"""Builds programs that lack a guard, in a scratch directory. The checkout is only read."""

import os
import re
import shlex
import shutil
import subprocess

from table import ROOT, Fault

# Parsing these takes most of the time that a file needs at -O0. A row cannot edit them.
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


class Workshop:
    def __init__(self, scratch, helper, unit_tests):
        self.scratch = scratch
        check = call("pkg-config", "--libs", "check").split()  # A static library.
        self.libraries = {"helper": libraries_of(helper), "unit": check + libraries_of(unit_tests)}
        self.header = scratch / "common.h"
        self.header.write_text("".join(f"#include {name}\n" for name in PRECOMPILED))
        call(*from_make("COMPILE"), "-x", "c++-header", self.header, "-o", f"{self.header}.gch")
        self.unit_archive = scratch / "unit.a"
        call("ar", "qcsT", self.unit_archive, *(ROOT / each for each in from_make("UNIT")))

    def build(self, row, name):
        """Returns the helper, or for a unit test a program of that test's file, with the row's edits."""
        directory = self.scratch / f"{name}.sources"
        for file in row.edits:
            (directory / file).parent.mkdir(parents=True, exist_ok=True)
            (directory / file).write_text(row.edited(file))
        sources = [file for file in row.edits if file.endswith(".cpp")]
        changed = [self.compile(directory, file) for file in sources]
        linker = ["-fuse-ld=gold"] if shutil.which("ld.gold") else []
        call(*from_make("LINK"), *linker, "-s", "-o", self.scratch / name, *changed, *self.rest(row, sources))
        shutil.rmtree(directory)
        return self.scratch / name

    def compile(self, directory, file):
        made = (directory / file).with_suffix(".o")
        call(*from_make("COMPILE"), "-iquote", directory, "-include", self.header, "-c", directory / file, "-o", made)
        return made

    def rest(self, row, sources):
        def is_of(files, each):
            return each.endswith(tuple("/obj/" + file.removesuffix(".cpp") + ".o" for file in files))

        if row.where() == "unit":
            test = [each for each in from_make("UNIT") if is_of([row.test_file()], each)]
            return [*test, self.unit_archive, *self.libraries["unit"]]
        kept = [each for each in from_make("HELPER") if not is_of(sources, each)]
        return [*kept, *self.libraries["helper"]]
