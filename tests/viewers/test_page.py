"""The page of `shiftseg explore`, worked with a mouse and keys in Chromium."""

import base64
import io
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage

import shiftseg
from shiftseg.pictures import explore

playwright = pytest.importorskip("playwright.sync_api")

NAME = "a '<!--<script> & $(b) {{data}}.png"
YELLOW = (255, 235, 0, 255)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-gpu"]
        yield driver.chromium.launch(executable_path=chromium, args=offline)


@pytest.fixture
def visit(browser, cli):
    """Runs `explore` and opens its page, on which no script may fail."""
    context = browser.new_context(viewport={"width": 900, "height": 700})
    tab, errors = context.new_page(), []
    tab.on("pageerror", lambda error: errors.append(error))

    def explored(*arguments):
        cli("explore", *arguments, "-o", "page.html", "--overwrite")
        return Page(tab, cli).open("page.html")

    yield explored
    context.close()
    assert not errors


@pytest.fixture
def photo(example, cli):
    pixels = np.asarray(Image.open(example).convert("RGB").reduce(3))[:130]
    Image.fromarray(pixels).save("photo.png")
    return pixels


class Page:
    def __init__(self, tab, cli):
        self.tab, self.cli = tab, cli

    def open(self, path):
        self.tab.goto(Path(path).resolve().as_uri())
        return self.drawn()

    def drawn(self):
        self.tab.wait_for_selector("#zoom:not(:empty)")
        self.tab.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        return self

    def text(self, name):
        return self.drawn().tab.text_content(f"#{name}")

    @property
    def count(self):
        return int(self.tab.input_value("#count"))

    @count.setter
    def count(self, count):
        self.tab.fill("#count", str(count))
        self.tab.press("#count", "Enter")

    def canvas(self, name):
        url = self.drawn().tab.evaluate(f"document.getElementById('{name}').toDataURL()")
        return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.split(",")[1]))))

    def fit(self, shape, scale):
        """Size the window so that the canvas is the picture, at this many times its size."""
        height, width = (round(side * scale) for side in shape[:2])
        self.tab.set_viewport_size({"width": width, "height": 1000})
        bars = 1000 - len(self.canvas("overlay"))
        self.tab.set_viewport_size({"width": width, "height": height + bars})
        assert self.canvas("overlay").shape[:2] == (height, width)

    def at(self, x, y):
        return x, y + round(self.tab.locator("#overlay").bounding_box()["y"])

    def run(self, purpose="this", images=None):
        """Paste the command that the page offers, and return the path of its output."""
        self.tab.select_option("#purpose", purpose)
        program, *words = shlex.split(self.text("command"))
        assert program == "shiftseg"
        self.cli(*(images if word == "PATH/TO/IMAGES" else word for word in words))
        return Path(words[words.index("-o") + 1])

    def labels(self, purpose="this", images=None):
        return tifffile.imread(next(self.run(purpose, images).glob("*.labels.tif")))

    def saved(self, button):
        with self.tab.expect_download() as download:
            self.tab.click(f"#{button}")
        return np.asarray(Image.open(download.value.path()))

    def shows(self, labels, scale):
        enlarged = labels.repeat(scale, 0).repeat(scale, 1)
        yellow = (self.canvas("overlay") == YELLOW).all(axis=2)
        return np.array_equal(yellow, shiftseg.outlines(enlarged))


def test_the_page_shows_what_its_commands_make_at_any_count(visit, photo):
    opacity = np.full(photo.shape[:2], 255, np.uint8)
    opacity[:, 60] = 0
    Image.fromarray(np.dstack([photo, opacity])).save(NAME, "PNG")
    page = visit(NAME, "--min-size", 4, "--n-segments", 1000)
    page.fit(photo.shape, 5)
    assert (page.text("name"), page.count, page.text("level")) == (NAME, 1000, "at no level")
    assert page.shows(page.labels(), 5)
    for typed, count in ((-5, 2), (7, 7), (150, 150), (1500, 1500), (7, 7)):
        page.count = typed
        labels = page.labels()
        assert page.count == labels.max() == count
        assert page.shows(labels, 5)
    page.tab.press("#slider", "ArrowRight")
    assert page.count == 8

    page.tab.click("#outlines"), page.tab.click("#means")
    labels = page.labels()
    difference = page.canvas("overlay")[2::5, 2::5, :3] * 1.0 - shiftseg.region_means(labels, photo)
    assert abs(difference[labels > 0]).max() <= 1
    page.tab.keyboard.press("o")
    assert not page.canvas("overlay").any()
    assert np.array_equal(page.canvas("picture")[2::5, 2::5, :3][labels > 0], photo[labels > 0])


def test_the_level_on_show_gives_the_cut_on_show(visit, example):
    page, tree = visit(example), shiftseg.hierarchy(shiftseg.read_image(example))
    assert int(page.tab.get_attribute("#count", "max")) > tree.cut(level=0).max()
    seen = page.tab.evaluate("""() => [...Array(61).keys()].map(step => {
        const get = id => document.getElementById(id);
        Object.assign(get("slider"), {value: step / 60}).dispatchEvent(new Event("input"));
        return [+get("count").value, get("level").textContent];
    })""")
    with_leaves = [(count, text) for count, text in seen if count <= tree.cut(level=0).max()]
    assert len(with_leaves) > 30
    for count, text in with_leaves:
        assert tree.cut(level=float(text.removeprefix("level "))).max() == count


def test_the_estimates_go_to_a_second_image(visit, photo):
    first = np.dstack([photo, photo[..., :2] // 2]).astype(np.uint16) * 40
    second = first[::-1] // 3
    np.save("first.npy", first), np.save("second.npy", second)
    page, tree = visit("first.npy"), shiftseg.hierarchy(first)
    level = float(page.text("level").removeprefix("level "))
    carried = page.labels("others", "second.npy")
    assert np.array_equal(carried, shiftseg.segment(second, level=level, **tree.settings))
    assert not np.array_equal(carried, shiftseg.segment(second, level=level))


def test_segments_from_two_levels_are_saved_and_outlast_back(visit, photo):
    page, tree = visit("photo.png", "--n-segments", 4), shiftseg.hierarchy(photo)
    page.fit(photo.shape, 5)
    assert page.tab.is_disabled("#mask")
    chosen = np.zeros(photo.shape[:2], bool)
    for count, row, column in ((4, 45, 95), (18, 120, 190), (60, 45, 95)):
        page.count = count
        page.tab.mouse.click(*page.at(5 * column + 2, 5 * row + 2))
        labels, before = tree.cut(n_segments=count), chosen.copy()
        chosen[labels == labels[row, column]] = not chosen[row, column]
    assert chosen.sum() < before.sum()
    assert np.array_equal(page.saved("mask")[..., 0], 255 * chosen)
    box = ndimage.find_objects(chosen.astype(int))[0]
    assert np.array_equal(
        page.saved("cutout"), (np.dstack([photo, 255 * chosen]) * chosen[..., None])[box]
    )

    page.tab.goto("about:blank"), page.tab.go_back()
    assert "--n-segments 60 " in page.text("command")
    assert page.count == 60
    page.tab.click("#undo")
    assert np.array_equal(page.saved("mask")[..., 0], 255 * before)
    page.tab.click("#clear")
    assert page.tab.is_disabled("#cutout")


def test_zooming_keeps_the_place_under_the_mouse_and_dragging_picks_nothing(visit, photo):
    page, labels = visit("photo.png", "--n-segments", 30), shiftseg.segment(photo, n_segments=30)
    page.fit(photo.shape, 5)
    mouse = page.tab.mouse
    mouse.move(*page.at(200, 100))
    mouse.wheel(0, -120), mouse.wheel(0, -120)
    playwright.expect(page.tab.locator("#zoom")).to_have_text("1000%")
    assert page.shows(labels[10:75, 20:120], 10)
    mouse.down(), mouse.move(*page.at(100, 50)), mouse.up()
    assert page.shows(labels[15:80, 30:130], 10)
    assert page.tab.is_disabled("#mask")
    page.tab.click("#fit")
    assert page.shows(labels, 5)


def test_shrunk_outlines_are_unbroken(visit, example):
    page = visit(example, "--n-segments", 30)
    page.fit((400, 600), 0.6)
    labels = shiftseg.segment(shiftseg.read_image(example), n_segments=30)
    rows, columns = (((np.arange(n) + 0.5) / 0.6).astype(int) for n in (240, 360))
    yellow = (page.canvas("overlay") == YELLOW).all(axis=2)
    # Where a screen pixel's centre lies on a crack, rounding may pick either side.
    wanted = shiftseg.outlines(labels[rows][:, columns])
    assert (ndimage.binary_dilation(yellow, np.ones((3, 3))) >= wanted).all()
    assert yellow.sum() == pytest.approx(wanted.sum(), rel=0.02)


def test_a_reduced_page_offers_its_view_at_full_resolution(visit, photo, monkeypatch):
    monkeypatch.setattr(explore, "_LONGEST_SIDE", 100)
    page = visit("photo.png", "--n-segments", 30)
    assert page.text("extent") == "200×130, shown and saved at 100×65"
    page.fit(photo.shape, 6)
    page.tab.click("#in")
    page.open(page.run("window"))
    assert page.text("extent") == "Rows 32 to 98 and columns 50 to 150 of 200×130"
    page.fit((66, 100), 10)
    assert page.shows(shiftseg.segment(photo, n_segments=30)[32:98, 50:150], 10)


def test_bands_and_contrast_are_chosen_and_named(visit, photo):
    bands = np.dstack([photo, 255 - photo[..., :2]])
    np.save("bands.npy", bands)
    page = visit("bands.npy", "--show", "5,1,2")
    assert page.text("contrast") == "Showing b5 0 to 255, b1 0 to 255, b2 0 to 255"
    page.tab.select_option("#green", label="b4")
    page.tab.fill("#black", "20"), page.tab.fill("#white", "105")
    said = "Showing b5 20 to 105, b4 20 to 105, b2 20 to 105"
    playwright.expect(page.tab.locator("#contrast")).to_have_text(said)
    page.fit(photo.shape, 5)
    wanted = (3 * (bands[..., [4, 3, 1]] - 20.0)).clip(0, 255)
    assert np.array_equal(page.canvas("picture")[2::5, 2::5, :3], wanted)


def test_copy_says_that_it_worked(visit, photo):
    page = visit("photo.png")
    page.tab.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.tab.click("#copy")
    playwright.expect(page.tab.locator("#copy")).to_have_text("Copied ✓")
    assert page.tab.evaluate("navigator.clipboard.readText()") == page.text("command")
    page.count = 3
    assert page.text("copy") == "Copy"
