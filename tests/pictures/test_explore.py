"""What `shiftseg explore` refuses, and what its page holds. `viewers/` drives the page."""

import json
import re
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from shiftseg.pictures import explore_page


def data_of(page):
    text = Path(page).read_text("utf-8")
    assert not re.search("https?:", text)
    return json.loads(re.search('type="application/json">(.*?)</script>', text)[1])


def test_mistakes_are_refused(command, photo, monkeypatch):
    Image.fromarray(photo).save("photo.png")
    Image.new("RGBA", (9, 9)).save("clear.png")
    command("explore", "photo.png", "-o", "page.png", fails=".html")
    command("explore", "clear.png", "-o", "page.html", fails="no pixel with data")
    explore_photo = "explore", "photo.png", "-o", "page.html"
    for window in ("0,0,135,200", "5,5,5,9", "-1,0,9,9"):
        command(*explore_photo, f"--window={window}", fails="within the image, 0,0,134,200")
    command(*explore_photo, "--window", "0,0,9", fails="four whole numbers")
    command(*explore_photo, "--show", "infrared", fails="infrared")
    tifffile.imwrite(
        "stack.tif", np.ones((5, 9, 9), np.uint8), imagej=True, metadata={"axes": "ZYX"}
    )
    command("explore", "stack.tif", "-o", "page.html", fails="--at z=0")
    monkeypatch.setattr(explore_page, "_MOST_WINDOW_PIXELS", 99)
    command(*explore_photo, "--window", "0,0,10,10", fails="smaller window")
    command(*explore_photo)
    command(*explore_photo, fails="--overwrite")


def test_of_too_many_bands_the_page_holds_those_to_show_and_to_work_on(command, photo, monkeypatch):
    monkeypatch.setattr(explore_page, "_MOST_SAMPLES", 4 * 40 * 50)
    np.save("bands.npy", np.dstack([photo, photo // 2, photo // 3])[:40, :50])
    command("explore", "bands.npy", "-o", "page.html", "--bands", "5,6", "--show", "9")
    data = data_of("page.html")
    assert [band["name"] for band in data["bands"]] == ["b1", "b5", "b6", "b9"]
    assert data["shown"] == [3]
    command("explore", "bands.npy", "-o", "other.html", "--show", "1-4", fails="three bands")
