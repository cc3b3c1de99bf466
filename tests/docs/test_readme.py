"""The README's first snippets, pasted into an empty folder."""

import pytest

pytestmark = [pytest.mark.compiler, pytest.mark.pip]


def test_the_first_snippets_work_when_pasted(reader):
    reader.follow("README.md", until="\n## ")
    assert "Successfully installed my-ops" in reader.log.replace("my_ops", "my-ops")
    assert "2 passed" in reader.log
    source = reader.cwd / "scale.cc"
    source.write_text(source.read_text().replace("x[i] * gain", "x[i] + gain"))
    output = reader.venv.run("import my_ops; print(my_ops.scale([2.0], [3.0]).numpy())")
    assert "rebuilding my_ops, because scale.cc has changed" in output
    assert output.endswith("[5.]\n")
