"""Following a page of the manual as a reader would."""

import os
import re

from environments import ROOT

from .shell import run, script
from .venvs import Venv

_CODE_BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_FILE_NAME = re.compile(r"(?:#|//) ([\w/]+\.\w+)\n")


class Reader:
    """A shell in a virtual environment that has TensorFlow, and cannot download anything."""

    def __init__(self, folder, wheelhouse):
        self.venv = Venv(folder / "venv")
        self.cwd = folder / "home"
        self.cwd.mkdir()
        self.log = ""
        self._last_output = ""
        self._cwd_file = folder / "cwd"
        (self._plugin,) = wheelhouse.glob("tf_build_ext-*.whl")
        programs = self.venv.python.parent
        # The environment shares its pip with another, so it has the module but not the command.
        script(programs / "pip", 'exec python -m pip "$@"')
        self._env = {
            "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
            "PIP_NO_INDEX": 1,
            "PIP_FIND_LINKS": wheelhouse,
        }

    def install_plugin(self):
        self.venv.uv_install(self._plugin)
        return self

    def follow(self, page, start="", until=None):
        """Save each listing that names its file, run the other code, and compare the output."""
        text = (ROOT / page).read_text("utf-8").replace("/path/to/tf-build-ext", str(self._plugin))
        text = text[text.index(start) : until and text.index(until)]
        for language, code in _CODE_BLOCK.findall(text):
            if named := _FILE_NAME.match(code):
                (self.cwd / named[1]).write_text(code, "utf-8")
            elif language == "sh":
                self._run("bash", "-ec", f'{code}\npwd > "$0"', self._cwd_file)
                self.cwd = self.cwd / self._cwd_file.read_text().strip()
            elif language == "pycon":
                session = self._cwd_file.with_name("session.txt")
                session.write_text(code, "utf-8")
                self._run(self.venv.python, "-m", "doctest", "-v", session)
            else:
                assert language == "text", f"{page} has a listing that is not tested:\n{code}"
                assert code.strip() in self._last_output

    def _run(self, *command):
        self._last_output = run(*command, cwd=self.cwd, env=self._env)
        self.log += self._last_output
