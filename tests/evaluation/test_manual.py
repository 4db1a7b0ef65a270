import re
import shlex
import shutil

import pytest

pytest.importorskip("matplotlib")


def test_the_examples_run(cli, dataset, example, tmp_path, monkeypatch):
    page = (example.parents[1] / "docs" / "evaluation.md").read_text(encoding="utf-8")
    dataset.rename(tmp_path / "cells")
    shutil.copytree(example.parent, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    scope = {}
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", page, re.DOTALL):
        if language == "python":
            exec(code, scope)
            continue
        for line in code.replace("\\\n", "").splitlines():
            status, _, err = cli(*shlex.split(line)[1:])
            assert status == 0, err
    assert scope["best"].ods > 0.95
    assert list(scope["scores"]) == ["components", "adaptive", "merge"]
    assert all((tmp_path / name).exists() for name in ("scores.csv", "curves.svg", "sheet.png"))
