"""The parser of compiler and linker flags."""

from pathlib import Path

import pytest

from tf_build_ext._config import flags


@pytest.mark.parametrize(
    ("line", "texts"),
    [
        ("-I a -Ib -isystem c -o op.o op.cc", "-Ia -Ib -isystemc -oop.o op.cc"),
        ("-arch sm_80 --ftz true -odir out -x cu", "-arch=sm_80 --ftz=true -odir=out -xcu"),
        ("-Xcompiler -fPIC -Xptxas -v -O2", "-Xcompiler=-fPIC -Xptxas=-v -O2"),
        ("-I -O2 -x -lm -D", "-I -O2 -x -lm -D"),
    ],
)
def test_each_option_gets_its_value(line, texts):
    parsed = list(flags.parse(line.split()))
    assert [flag.text for flag in parsed] == texts.split()
    assert [word for flag in parsed for word in flag.words] == line.split()


def test_flags_are_found_inside_others():
    given = "-Wl,-L,a,-lb -Xlinker -l -Xlinker c -lineinfo -Xcompiler=-DA=1=2,-DB -U B /DC"
    words = flags.flatten(given.split(), Path())
    assert (flags.library_dirs(words), flags.option_values(words, "-l")) == (["a"], ["b", "c"])
    assert flags.macros(words) == {"A": "1=2", "C": "1"}
    assert flags.for_driver(["-Xpreprocessor", "-fopenmp", "-Wp,-DA", "-I", "a"]) == ["-I", "a"]
