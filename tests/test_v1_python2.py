"""Python 2 under python -m tf_build_ext.v1. The expected output is Python 2.7's."""

import pytest

import environments
from support.old_projects import repository, snapshot
from support.shell import run

pytestmark = pytest.mark.pip

MEANINGS = """
    import sys, itertools, cPickle as pickle, urllib2, urllib
    from itertools import izip
    from StringIO import StringIO

    class Countdown(object):
        def __init__(self, n): self.__n = n
        def __iter__(self): return self
        def __nonzero__(self): return self.__n > 0
        def halve(self): self.__n /= 2
        def next(self):
            if not self: raise StopIteration, "done"
            self.__n -= 1
            return self.__n

    def area((width, height), long=2L):
        return width * height * long

    def scaled(range):
        return range(3)

    count, sizes, n = Countdown(7), {"a": 7}, 9
    count.halve(); sizes["a"] /= 2; n /= 2
    print 7 / 2, -7 / 2, 7 / 2.0, n, sizes, round(2.5), round(0.125, 2), round(-0.5)
    print count.next(), list(count), bool(count), area((2, 3)), 010, 1 <> 2, `n`
    print range(2) + map(abs, [-5]), zip("a", "b")[0], sizes.keys()[0], scaled(float)
    print list(sizes.iteritems()), sizes.has_key("b"), [i for i in xrange(2)], list(izip([1], [2]))
    print reduce(max, [1, 3]), isinstance("", basestring), sys.maxint > 9, ur"\\d", cmp(1, 2)
    print pickle.loads(pickle.dumps(4)), urllib2.URLError.__name__, urllib.quote("a b")
    try:
        exec "int('x')"
    except ValueError, error:
        out = StringIO()
        print >>out, type(error).__name__,
        print out.getvalue().strip()
"""
PRINTED = """\
3 -4 3.5 4 {'a': 3} 3.0 0.13 -1.0
2 [1, 0] False 12 8 True 4
[0, 1, 5] ('a', 'b') a 3.0
[('a', 3)] False [0, 1] [(1, 2)]
3 True True \\d -1
4 URLError a%20b
ValueError
"""
PROBES = """
    try:
        import cPickle as pickle
    except ImportError:
        import pickle
    try:
        text = unicode
    except NameError:
        text = None

    def unused(sizes):
        return [i for i in xrange(3)], sizes.iteritems()

    print(pickle.__name__, text, range(2), {1: 2}.keys(), 7.0 / 2)
"""


def v1(old, *arguments, **options):
    python = environments.program(environments.v1("2.22"))
    return run(python, "-m", "tf_build_ext.v1", *arguments, cwd=old.root, **options)


def test_meanings(tmp_path):
    old = repository(tmp_path, {"main.py": MEANINGS})
    before = snapshot(old)
    assert v1(old, "main.py") == v1(old, "-m", "main") == PRINTED
    assert snapshot(old) == before


def test_what_python_2_imports_is_python_2_and_is_never_cached(tmp_path):
    files = {
        "main.py": "import pkg.a, new\nprint pkg.a.b.half, pkg.a.json.mine, new.half, new.exact",
        "pkg/__init__.py": "",
        "pkg/a.py": "import b, json",
        "pkg/b.py": "half = 7 / 2",
        "pkg/json.py": "mine = True",
        "new.py": "from exact import exact\nhalf: float = 7 / 2",
        "exact.py": "from __future__ import division\nexact = 7 / 2",
        "plain.py": "import pkg.b; print(pkg.b.half)",
    }
    old = repository(tmp_path, files)
    assert v1(old, "plain.py") == "3.5\n"
    assert v1(old, "--python3", "main.py") == "3 True 3.5 3.5\n"
    assert v1(old, "plain.py") == "3.5\n"
    assert v1(old, "--python2", "plain.py") == "3\n"
    old.write("pkg/b.py", "half = 9 / 2")
    assert v1(old, "--python3", "main.py").startswith("4 ")


def test_python_2_that_parses_as_python_3(tmp_path):
    files = {
        "pkg/__init__.py": "",
        "pkg/a.py": "import b\nprint(b.half + 7 / 2)",
        "pkg/b.py": "half = 7 / 2",
        "loop.py": "import sys\nprint >>sys.stdout, [i for i in xrange(7 / 2)]",
        "late.py": "n = 7 / 2\nxrange(3)",
        "mixed.py": "import pkg.b, two",
        "two.py": "print 2",
        "new.py": "f'{3}'",
    }
    old = repository(tmp_path, files)
    assert v1(old, "-m", "pkg.a").endswith("`import b`, so its `/` rounds integers down.\n6\n")
    assert v1(old, "loop.py").endswith("\n[0, 1, 2]\n")
    assert "at line 1 has already given Python 3's result" in v1(old, "late.py", fails=True)
    assert v1(old, "--python2", "late.py") == ""
    output = v1(old, "--python3", "mixed.py")
    assert "b.py: `/` has Python 3's meaning, but other files are Python 2" in output


def test_the_project_decides_for_a_file_with_no_sign(tmp_path):
    files = {
        "train.py": "import sys\nsys.path.append('ops')\nn = 7 / 2\nimport model\nprint(n)",
        "model.py": "from wrapper import op",
        "ops/wrapper.py": "op = 1\nif __name__ == '__main__':\n  print op",
        "tools/count.py": "print(7 / 2)",
    }
    old = repository(tmp_path, files)
    notice, result = v1(old, "train.py").splitlines()
    assert (result, "is Python 2, as ops/wrapper.py shows" in notice) == ("3", True)
    assert v1(old, "-m", "train").endswith("\n3\n")
    assert v1(old, "--python3", "train.py").endswith("\n3.5\n")
    # One old file may be a leftover, so a script that does not need it only gets a warning.
    warning, result = v1(old, "tools/count.py").splitlines()
    assert (result, "count.py: `/` has Python 3's meaning" in warning) == ("3.5", True)
    for name in "ab":
        old.write(f"{name}.py", "print 1")
    assert v1(old, "tools/count.py").endswith("\n3\n")
    for name in "cde":
        old.write(f"{name}.py", "f'{1}'")
    old.write("venv/pyvenv.cfg", "")
    old.write("venv/other.py", "print 1")
    assert v1(old, "tools/count.py") == "3.5\n"


def test_python_3_keeps_its_meaning(tmp_path):
    old = repository(tmp_path, {"main.py": PROBES, "half.py": "import main\nprint(7 / 2)"})
    assert v1(old, "half.py") == "pickle None range(0, 2) dict_keys([1]) 3.5\n3.5\n"
    old.write("half.py", "class Frame: items = list\nFrame().iteritems()\nprint(7 / 2)")
    assert v1(old, "half.py").endswith("\n3.5\n")
    old.write("half.py", "def unused(): xrange(1)\nprint(7 / 2)")
    warning, result = v1(old, "half.py").splitlines()
    assert (result, "half.py:2: `/` of integers has Python 3's" in warning) == ("3.5", True)


@pytest.mark.parametrize(
    "start", [b"\xef\xbb\xbf\r\ns = u'\xc3\xa9'", b"# coding: latin-1\r\ns = u'\xe9'"]
)
def test_encodings_tabs_and_line_numbers(tmp_path, start):
    old = repository(tmp_path, {"main.py": ""})
    rest = b"\ndef f((a, b)):\n\tif a:\n\t\t# why\n                print ord(s), \\\n len('\t')\n"
    rest += b"        raise KeyError, b\nf((1, 2))"
    (old.root / "main.py").write_bytes(start + rest.replace(b"\n", b"\r\n"))
    output = v1(old, "main.py", fails=True)
    assert "233 1\n" in output
    assert 'main.py", line 9, in <module>\n    f((1, 2))' in output
    assert 'main.py", line 8, in f\n    raise KeyError, b' in output


def test_mistakes_are_reported_where_they_are(tmp_path):
    old = repository(tmp_path, {"two.py": "print 1\n\nx = = 2", "three.py": "print 1\nf'{2}'"})
    assert "As Python 2, it has an error at line 3" in v1(old, "two.py", fails=True)
    assert "Missing parentheses" in v1(old, "three.py", fails=True)


def test_pytest(tmp_path):
    tests = "def test_right():\n\tprint 1\n\tassert 7 / 2 == 3\ndef test_wrong(n):\n\tassert n == 5"
    conftest = "import pytest\n@pytest.fixture\ndef n(): return 9L / 2"
    old = repository(tmp_path, {"test_old.py": tests, "conftest.py": conftest})
    output = v1(old, "-m", "pytest", fails=True)
    assert all(text in output for text in ("1 failed, 1 passed", "assert 4 == 5", "old.py:5"))


def test_names_that_numpy_python_and_setuptools_dropped(tmp_path):
    main = """
        import numpy as np, pkg_resources, imp
        from collections import Iterable
        sizes = np.array([7, 9], np.int)
        view = sizes
        sizes /= 2
        print view, np.int64(7) / 2, np.float(1), np.product([2, 3]), isinstance([], Iterable)
        print imp.load_source("two", pkg_resources.resource_filename("pkg", "two.py")).two
        from pkg_resources import iter_entry_points
    """
    old = repository(tmp_path, {"main.py": main, "pkg/__init__.py": "", "pkg/two.py": "two = 2L"})
    output = v1(old, "main.py", fails=True)
    assert "[3 4] 3 1.0 6 True\n2\n" in output
    assert "iter_entry_points is gone from setuptools. Run: " in output
