"""The page of `shiftseg explore`, worked with a mouse and keys in Chromium and Firefox."""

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
from shiftseg.pictures import explore_page

playwright = pytest.importorskip("playwright.sync_api")

NAME = "a '<!--<script> & $(b) {{data}}.png"
YELLOW = (255, 235, 0, 255)
# With no pages kept alive, Back loads the page anew.
FIREFOX = {"network.dns.disabled": True, "browser.sessionhistory.max_total_viewers": 0}


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request, downloads):
    """The system's own browser, which can look up no host."""
    names = request.param, f"{request.param}-browser", f"{request.param}-esr"
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip(f"{request.param} is not installed")
    options = {
        "chromium": {"args": ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-gpu"]},
        "firefox": {"channel": "moz-firefox", "firefox_user_prefs": FIREFOX},
    }
    with playwright.sync_playwright() as driver:
        yield driver[request.param].launch(
            executable_path=program, downloads_path=downloads, **options[request.param]
        )


@pytest.fixture
def visit(browser, cli, downloads):
    """Runs `explore` and opens its page, on which no script may fail."""
    context = browser.new_context(viewport={"width": 900, "height": 700})
    tab, errors = context.new_page(), []
    tab.on("pageerror", lambda error: errors.append(error))

    def explored(*arguments):
        cli("explore", *arguments, "-o", "page.html", "--overwrite")
        return Page(tab, cli, downloads).open("page.html")

    yield explored
    context.close()
    assert not errors


@pytest.fixture
def photo(example, cli):
    pixels = np.asarray(Image.open(example).convert("RGB").reduce(3))[:130]
    Image.fromarray(pixels).save("photo.png")
    return pixels


class Page:
    def __init__(self, tab, cli, downloads):
        self.tab, self.cli, self.downloads = tab, cli, downloads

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
        self.tab.set_viewport_size({"width": width, "height": 1500})
        bars = 1500 - len(self.canvas("overlay"))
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
        """Firefox tells Playwright of no download, so this watches the folder."""
        self.tab.click(f"#{button}")
        for _ in range(300):
            self.tab.wait_for_timeout(100)
            files = list(self.downloads.iterdir())
            if len(files) == 1 and files[0].suffix in ("", ".png") and files[0].stat().st_size:
                break
        shutil.move(files[0], f"{button}.png")
        return np.asarray(Image.open(f"{button}.png"))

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
    page.tab.click("#undo")
    assert np.array_equal(page.saved("mask")[..., 0], 255 * before)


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
    monkeypatch.setattr(explore_page, "_LONGEST_SIDE", 100)
    monkeypatch.setattr(explore_page, "_MOST_WINDOW_PIXELS", 10_000)
    page = visit("photo.png", "--n-segments", 30)
    assert page.text("extent") == "200×130, shown at 100×65"
    page.fit(photo.shape, 6)
    page.tab.select_option("#purpose", "window")
    assert page.text("command").startswith("Zoom in first")
    assert page.tab.is_disabled("#copy")
    page.tab.click("#in")
    page.tab.select_option("#red", label="blue")
    page.open(page.run("window"))
    assert page.text("contrast") == "Showing blue 0 to 255, green 0 to 255"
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


def test_copy_takes_the_count_that_was_just_typed(visit, photo):
    page = visit("photo.png")
    page.tab.evaluate("() => { navigator.clipboard.writeText = text => window.copied = text; }")
    page.tab.fill("#count", "33")
    page.tab.dispatch_event("#copy", "click")  # as in a tap, which leaves no time for a redraw
    assert page.text("copy") == "Copied ✓"
    assert page.tab.evaluate("copied") == page.text("command")
    assert "--n-segments 33 " in page.text("command")
    page.count = 3
    assert page.text("copy") == "Copy"


@pytest.mark.parametrize("window", [None, "30,40,100,160"])
def test_a_mask_fits_the_whole_image(visit, photo, cli, monkeypatch, window):
    monkeypatch.setattr(explore_page, "_LONGEST_SIDE", 100)
    page = visit("photo.png", "--n-segments", 4, *(["--window", window] if window else []))
    page.tab.click("#overlay")
    labels, shown = shiftseg.segment(photo, n_segments=4), np.full(photo.shape[:2], not window)
    shown[30:100, 40:160] = True
    wanted = shown & (labels == labels[65, 100])
    assert np.array_equal(page.saved("mask")[..., 0], 255 * wanted)
    cli("segment", "photo.png", "--mask", "mask.png", "-o", "masked.tif")
    assert np.array_equal(tifffile.imread("masked.tif") != 0, wanted)


def test_a_cut_out_keeps_translucent_pixels_as_they_are(visit, photo):
    opacity = np.broadcast_to(np.arange(1, 201, dtype=np.uint8), photo.shape[:2])
    Image.fromarray(pixels := np.dstack([photo, opacity])).save("faded.png")
    page = visit("faded.png", "--n-segments", 1)
    page.tab.click("#overlay")
    assert np.array_equal(page.saved("cutout"), pixels)


def test_a_dim_photo_does_not_pass_its_exposure_on(visit, photo):
    Image.fromarray(photo // 8).save("dim.png")
    page = visit("dim.png", "--content", "photo")
    level = float(page.text("level").removeprefix("level "))
    wanted = shiftseg.segment(photo, level=level, content="photo")
    assert np.array_equal(page.labels("others", "photo.png"), wanted)


def test_objects_are_shown_and_counted(visit, cli):
    rows, columns = np.indices((100, 160))
    discs = np.hypot(rows % 50 - 25, columns % 40 - 20) < 12
    np.save("discs.npy", np.random.default_rng(0).normal(300, 30, discs.shape) + 900 * discs)
    page = visit("discs.npy", "--background")
    page.fit(discs.shape, 5)
    assert (page.count, page.text("noun")) == (8, "objects")
    for key in ("Shift", "End", "ArrowLeft", "Home"):
        page.tab.press("#slider", key)
        labels = page.labels()
        assert page.count == labels.max()
        assert page.shows(labels, 5)


def test_the_keyboard_reaches_every_corner(visit, photo):
    page, labels = visit("photo.png", "--n-segments", 60), shiftseg.segment(photo, n_segments=60)
    assert "Enter picks" in page.tab.inner_text("body")
    page.tab.focus("#white"), page.tab.keyboard.press("Tab")
    for key in [*["ArrowLeft", "ArrowUp"] * 30, "Enter", "+", *["ArrowDown"] * 70, "Enter"]:
        page.tab.keyboard.press(key)
    playwright.expect(page.tab.locator("#cursor")).to_be_in_viewport()
    assert np.array_equal(page.saved("mask")[..., 0] > 0, np.isin(labels, labels[[0, -1], 0]))


def test_on_a_phone_the_controls_are_large_enough_to_tap(visit, photo):
    page = visit("photo.png")
    page.tab.set_viewport_size({"width": 360, "height": 740})
    boxes = [each.bounding_box() for each in page.tab.locator("button, input, select").all()]
    assert min(min(box["width"], box["height"]) for box in boxes) >= 43.9
    assert page.tab.evaluate("document.documentElement.scrollWidth") <= 360
