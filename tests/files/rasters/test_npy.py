"""NumPy's files."""

import ast
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import shiftseg


def test_no_two_threads_parse_a_header_at_once(tmp_path, monkeypatch):
    """In Python 3.11.7 they can fail, if garbage is collected in the middle of it."""
    np.save(tmp_path / "a.npy", np.eye(9))
    parse, inside, counts = ast.literal_eval, [], []

    def slowly(text):
        inside.append(text)
        time.sleep(0.005)
        counts.append(len(inside))
        return parse(inside.pop())

    monkeypatch.setattr(ast, "literal_eval", slowly)
    with ThreadPoolExecutor(4) as pool:
        images = list(pool.map(shiftseg.read_image, [tmp_path / "a.npy"] * 4))
    assert all(np.array_equal(image.pixels, np.eye(9)) for image in images)
    assert set(counts) == {1}
