"""The README's two files, pasted into an empty folder."""

import pytest

pytestmark = [pytest.mark.compiler, pytest.mark.pip]


def test_they_work_when_pasted(reader):
    reader.follow("README.md", start="## A whole project", until="## Other ways")
    assert "Successfully installed my-ops" in reader.log.replace("my_ops", "my-ops")
    assert "2 passed" in reader.log
    source = reader.cwd / "scale.cc"
    source.write_text(source.read_text().replace("x[i] * gain", "x[i] + gain"))
    output = reader.venv.run("import my_ops; print(my_ops.scale([2.0], [3.0]).numpy())")
    assert "rebuilding my_ops, because scale.cc has changed" in output
    assert output.endswith("[5.]\n")
