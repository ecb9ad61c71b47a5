"""Runs the manual's Python examples. Those of one page share their variables, in order."""

import doctest
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/python*.md")), ROOT / "docs/spark.md"]


def examples_in(page):
    """The line, the language and the text of each block of `python`, or of `pycon` with output."""
    text = page.read_text()
    blocks = re.finditer(r"^```(python|pycon)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    return [(text.count("\n", 0, block.start(2)), *block.groups()) for block in blocks]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples_in(page)], ids=lambda page: page.name
)
def test_examples(page, tmp_path, monkeypatch, request):
    if page.name == "spark.md":
        request.getfixturevalue("spark")
    monkeypatch.chdir(tmp_path)
    variables = {"__name__": "example"}
    for line, language, text in examples_in(page):
        if language == "python":
            # `weld.fuse` reads the source from a file.
            script = tmp_path / f"example_{line}.py"
            script.write_text(text)
            exec(compile(text, script, "exec"), variables)
        else:
            test = doctest.DocTestParser().get_doctest(
                text, {}, f"{page.name}:{line}", str(page), line
            )
            test.globs = variables
            runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
            assert runner.run(test, clear_globs=False).failed == 0
