"""The page of `shiftseg explore`, in a headless browser."""

import base64
import html
import io
import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from shiftseg.pictures.segments import outlines, region_means

NAME = "a '<!--<script> & $(b) {{data}}.png"

# Runs after the page's own script, and works the controls as a user would.
DRIVER = """<script>
const seen = [], get = id => document.getElementById(id);
function act(id, changes, event) {
  Object.assign(get(id), changes).dispatchEvent(event);
  seen.push({count: +get("count").value, command: get("command").textContent,
             name: get("name").textContent, overlay: get("overlay").toDataURL()});
}
act("count", {}, new Event("focus"));
act("slider", {value: 0.5}, new Event("input"));
act("slider", {}, new KeyboardEvent("keydown", {key: "ArrowRight"}));
get("outlines").click();
get("means").click();
act("count", {value: 12}, new Event("change"));
act("count", {value: -5}, new Event("change"));
onload = () => document.body.textContent = JSON.stringify([get("picture").naturalWidth, seen]);
</script>"""


def browse(page, folder):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("Chromium is not installed")
    driven = folder / "driven.html"
    driven.write_text(page.read_text("utf-8").replace("</body>", DRIVER), "utf-8")
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags = ["--headless", "--no-sandbox", f"--user-data-dir={folder / 'profile'}", *offline]
    arguments = [chromium, *flags, "--dump-dom", driven.as_uri()]
    dom = subprocess.run(arguments, capture_output=True, text=True, timeout=120, check=True).stdout
    return json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.DOTALL)[1]))


def test_the_page_shows_what_its_command_makes(command, tmp_path, photo):
    opacity = np.full(photo.shape[:2], 255, np.uint8)
    opacity[:, 60] = 0
    Image.fromarray(np.dstack([photo, opacity])[:130]).save(NAME, "PNG")
    command("explore", NAME, "-o", "page.html", "--min-size", 30, "--n-segments", 7)
    assert not re.search("https?:", Path("page.html").read_text("utf-8"))
    picture_width, views = browse(tmp_path / "page.html", tmp_path)
    assert picture_width == 200
    start, middle, stepped, typed, too_few = (view["count"] for view in views)
    assert (start, stepped, typed, too_few) == (7, middle + 1, 12, 2)
    assert middle > 7

    for index, view in enumerate(views):
        assert view["name"] == NAME
        program, *arguments = shlex.split(view["command"])
        assert program == "shiftseg"
        command(*arguments, "-o", "labels.npy", "--overwrite")
        labels = np.load("labels.npy")
        assert labels.max() == view["count"]
        overlay = np.asarray(
            Image.open(io.BytesIO(base64.b64decode(view["overlay"].split(",")[1])))
        )
        if index < 3:
            yellow = (overlay == (255, 235, 0, 255)).all(axis=2)
            assert np.array_equal(yellow, outlines(labels.repeat(6, 0).repeat(6, 1)))
        else:
            difference = overlay[3::6, 3::6, :3] * 1.0 - region_means(labels, photo[:130])
            assert abs(difference[labels > 0]).max() <= 1


def test_mistakes_are_refused(command, photo):
    Image.fromarray(photo).save("photo.png")
    Image.new("RGBA", (9, 9)).save("clear.png")
    command("explore", "photo.png", "-o", "page.png", fails=".html")
    command("explore", "clear.png", "-o", "page.html", fails="no pixel with data")
    command("explore", "photo.png", "-o", "page.html")
    command("explore", "photo.png", "-o", "page.html", fails="--overwrite")
