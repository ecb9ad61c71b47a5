"""Which LLVM `make` builds with, on systems that are mocked by their commands."""

import shutil
import subprocess
from pathlib import Path

import pytest

SETUP = Path(__file__).parents[3] / "scripts" / "setup"
ROOT, USER = 0, 1000


@pytest.mark.parametrize(
    ("user", "installed", "listed", "offered", "chosen"),
    [
        (ROOT, [], [19, 22], [19, 22], 22),
        (ROOT, [], [19], [19, 22], 22),
        (ROOT, [], [], [19], 19),
        (ROOT, [], [], [], 22),
        (USER, [], [19], [19, 22], 19),
        (USER, [19], [19, 22], [19, 22], 19),
        (USER, [19, 22], [], [], 22),
    ],
)
def test_the_choice_of_llvm(user, installed, listed, offered, chosen, tmp_path):
    def packages(majors):
        return "".join(f"llvm-{major}-dev\n" for major in majors)

    lists = tmp_path / "lists"
    lists.write_text(packages(listed))
    commands = {
        "id": f"echo {user}",
        "apt-cache": f'grep -qx "$2" {lists} && echo "Candidate: 1"',
        "apt-get": f"echo Reading; printf '{packages(offered)}' > {lists}",
        **{f"llvm-config-{major}": "" for major in installed},
    }
    for name, body in commands.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    for name in ["dirname", "grep"]:
        (tmp_path / name).symlink_to(shutil.which(name))
    answer = subprocess.check_output([SETUP, "--choose"], env={"PATH": str(tmp_path)}, text=True)
    assert answer == f"{chosen}\n"
