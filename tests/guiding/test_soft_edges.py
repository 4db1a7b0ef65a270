"""Soft selections, on composites whose opacity is known."""

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage

import shiftseg
from shiftseg.guiding import matting

BOX, CENTRE, SPOON, FUR = (40, 80, 360, 520), (200, 300), (305, 370), (235, 225, 240)


def composite(ground, kind):
    """A pale, hairy or blurred ellipse over a photo, and its opacity."""
    drawing, rng = Image.new("L", (2400, 1600)), np.random.default_rng(5)
    pen = ImageDraw.Draw(drawing)
    pen.ellipse((600, 400, 1800, 1200), 255)
    for angle in rng.uniform(0, 7, 500 * (kind == "hairy")):
        root = np.array([1200 + 595 * np.cos(angle), 800 + 395 * np.sin(angle)])
        way = angle + rng.normal(0, 0.3)
        pen.line(
            [*root, *root + rng.uniform(10, 50) * np.array([np.cos(way), np.sin(way)])], 255, 3
        )
    alpha = ndimage.gaussian_filter(np.asarray(drawing.reduce(4)) / 255, 3 * (kind == "blurred"))
    colours = alpha[..., None] * FUR + (1 - alpha[..., None]) * ground * (0.3, 0.8, 0.3)
    return np.rint(colours).astype(np.uint8), alpha


@pytest.mark.parametrize("kind", ["hairy", "blurred"])
def test_the_soft_mask_has_under_half_the_error_of_the_hard_one(large_photo, kind):
    image, alpha = composite(large_photo, kind)
    tree = shiftseg.hierarchy(image, content="photo")
    hard, soft = (tree.select([CENTRE], [SPOON], BOX, soft=soft) for soft in (False, True))
    assert (soft.dtype, soft.min(), soft.max()) == (np.float32, 0, 1)
    assert abs(soft - alpha).sum() < 0.5 * abs(hard - alpha).sum()


def test_a_cut_out_has_the_objects_own_colours_at_its_edge(large_photo, command):
    image, alpha = composite(large_photo, "blurred")
    Image.fromarray(image).save("a.png")
    guides = "--inside", "200,300", "--box", "40,80,360,520", "--content", "photo"
    command("select", "a.png", *guides, "--soft", "--cutout", "cut.png", "-o", "mask.png")
    cut, edge = np.asarray(Image.open("cut.png"), int), abs(alpha - 0.5) < 0.3
    assert np.array_equal(cut[..., 3], Image.open("mask.png"))
    assert abs(cut[edge, :3] - FUR).mean() < 0.2 * abs(image[edge] - np.array(FUR)).mean()
    assert np.array_equal(cut[cut[..., 3] == 255, :3], image[cut[..., 3] == 255])
    assert not cut[cut[..., 3] == 0].any()


@pytest.mark.parametrize("shape", [(60, 70), (18, 20, 22)])
def test_a_sharp_edge_stays_sharp_and_inside_its_box_and_mask(shape):
    inside = np.pad(np.ones(np.subtract(shape, 8), bool), [(0, 8)] * len(shape))
    valid = np.ones(shape, bool)
    valid[..., 7, 7] = False
    tree = shiftseg.hierarchy(30 + 170 * inside, axes="zyx"[-len(shape) :], mask=valid)
    click = [[3] * len(shape)]
    assert np.array_equal(tree.select(click, soft=True), inside & valid)
    boxed = tree.select(click, box=[0] * len(shape) + [6] * len(shape), soft=True)
    assert 0 < boxed.sum() == boxed[(slice(6),) * len(shape)].sum()


def test_small_and_narrow_parts_do_not_fade(large_photo):
    rows, columns = np.indices((400, 600))
    selected = (np.hypot(rows - 50, columns - 500) < 5) | (abs(columns - 540) < 4)
    planes = np.moveaxis(large_photo, -1, 0).astype(np.float32)
    planes = np.where(selected, planes[::-1, ::-1, ::-1] * 0.6 + 50, planes)
    alpha = matting.soft_edged(selected, rows >= 0, lambda window: planes[:, *window])
    assert alpha[selected].mean() > 0.95


def test_the_solver_agrees_with_the_papers_equations(monkeypatch):
    monkeypatch.setattr(matting, "_STEPS", 200)
    rng, unknown = np.random.default_rng(0), np.zeros((7, 9), bool)
    colours, selected = rng.uniform(0, 9, (3, 7, 9)), np.indices((7, 9))[1] > 4
    unknown[:, 2:7] = True
    system = 0.1 * np.eye(63)
    for row, column in np.ndindex(5, 7):
        window = np.arange(63).reshape(7, 9)[row : row + 3, column : column + 3].ravel()
        centred = (seen := colours.reshape(3, -1)[:, window].T) - seen.mean(axis=0)
        spread = centred.T @ centred + matting._NOISE**2 * np.eye(3)
        explained = 1 / 9 + centred @ np.linalg.solve(spread, centred.T)
        system[np.ix_(window, window)] += np.eye(9) - explained
    free, start = unknown.ravel(), selected.ravel().astype(float)
    pulled = 0.1 * start[free] - system[free][:, ~free] @ start[~free]
    layers = np.concatenate([selected[None], colours], dtype=np.float32)
    found = matting._solved(layers[0], unknown, layers, np.ones((7, 9), bool), 0.1)
    wanted = np.linalg.solve(system[free][:, free], pulled).clip(0, 1)
    assert found[unknown] == pytest.approx(wanted, abs=1e-3)


def test_a_data_array_gives_a_soft_selection_in_which_0_is_a_value(photo):
    xarray = pytest.importorskip("xarray")
    tree = shiftseg.hierarchy(xarray.DataArray(photo, dims=("y", "x", "band")))
    alpha = tree.select([(45, 95)], soft=True)
    assert (alpha.name, alpha.dims, tree.contours().name) == ("selected", ("y", "x"), "contours")
    assert "_FillValue" not in alpha.attrs
