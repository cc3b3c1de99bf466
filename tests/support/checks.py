"""Reading what `tf-build-ext check` prints."""

import re
import textwrap


def reports_in(log):
    """Return each op's paragraph."""
    return {
        name: name + text for name, text in re.findall(r"(?m)^([A-Z]\w*)(: .*\n(?:  .*\n)*)", log)
    }


def reproduction(report):
    return textwrap.dedent(report.partition("to reproduce:\n")[2])


def assert_finding(report, *texts):
    assert report.partition("\n")[0].endswith(": FAILED"), report
    assert all(text in report for text in texts), report
