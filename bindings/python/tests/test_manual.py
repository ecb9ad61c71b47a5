"""The manual's Python examples, its links, and its list of operations."""

import doctest
import re
import runpy
from pathlib import Path

import pytest

import weld

ROOT = Path(__file__).parents[3]
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples_in(page):
    """The line, the language and the text of each block of `python`, or of `pycon` with output."""
    text = page.read_text()
    blocks = re.finditer(r"^```(python|pycon)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    return [(text.count("\n", 0, block.start(2)), *block.groups()) for block in blocks]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples_in(page)], ids=lambda page: page.name
)
def test_examples(page, tmp_path, monkeypatch, request):
    """Those of one page share their variables, in order."""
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


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def links_in(page):
    """The file and the anchor of each relative link."""
    targets = re.findall(r"\]\(([^):\s]+)\)", re.sub(r"`[^`\n]*`", "", prose_of(page)))
    parts = (target.partition("#") for target in targets)
    return [((page.parent / (path or page.name)).resolve(), anchor) for path, _, anchor in parts]


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    for path, anchor in links_in(page):
        assert path.exists()
        assert not anchor or anchor in anchors_in(path)


def test_the_readme_leads_to_every_page():
    linked = {path for path, _ in links_in(ROOT / "README.md")}
    assert {page.resolve() for page in PAGES[1:]} <= linked


def test_the_list_of_operations_is_current():
    script = runpy.run_path(str(ROOT / "scripts/operations"))
    assert script["PAGE"].read_text() == script["current_page"](), "run scripts/operations"


def test_the_readmes_program_is_the_example():
    shown = re.search(r"```text\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    assert (ROOT / "examples/revenue.weld").read_text().endswith(shown)


def test_the_reserved_words():
    page = (ROOT / "docs/language.md").read_text().partition("**Names**")[2]
    reserved, free = (block.split() for block in page.split("```")[1:4:2])
    for word in free:
        assert weld.compile(f"|x: i32| let {word} = x; {word}")(7) == 7
    for word in reserved:
        with pytest.raises(weld.CompileError):
            weld.compile(f"|x: i32| let {word} = x; x")(7)
