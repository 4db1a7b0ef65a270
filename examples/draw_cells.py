"""Draw the files of docs/how-to/microscopy.md in the current folder: python draw_cells.py"""

import numpy as np
import tifffile

rng = np.random.default_rng(0)
Y, X = np.ogrid[:240, :320]
CENTRES = np.mgrid[40:240:55, 20:320:62].reshape(2, -1).T + rng.uniform(-11, 11, (20, 2))


def distances(centres):
    """From each pixel to the nearest centre and to the next, and which the nearest is."""
    every = np.array([np.hypot(Y - y, 0.85 * (X - x)) for y, x in centres])
    return *np.sort(every, axis=0)[:2], every.argmin(axis=0)


def below(limit, values):
    """1 below the limit and 0 above it, with a soft edge."""
    return 0.5 + 0.5 * np.tanh(limit - values)


def save(name, light, **about):
    """An ImageJ file of counted photons, whose pixels are 0.5 µm wide."""
    photons = rng.poisson(30 + 150 * np.array(light)).astype(np.uint16)
    tifffile.imwrite(name, photons, imagej=True, resolution=(2, 2), metadata={"unit": "um"} | about)


nearest, following, cell = distances(CENTRES)
nuclei = below(9, nearest)
cells = below(rng.uniform(21, 30, 20)[cell], nearest) * (1 - 0.8 * below(2, following - nearest))
protein = np.where(cell % 3, cells - nuclei, nuclei).clip(min=0)
stains = [nuclei, cells * rng.uniform(0.5, 1, 20)[cell], protein]
save("cells.tif", stains, axes="CYX", Labels=["DAPI", "actin", "GFP"])

slices = [below(9, np.hypot(nearest, 3 * z)) for z in range(-5, 6)]
save("stack.tif", slices, axes="ZYX", spacing=1.5)

frames, middle = [], np.array([120, 160])
for time in range(6):  # The nuclei swirl around the middle.
    turned = (CENTRES[:10] * (1, 0.7) + (50, 55) - middle) @ (1, 1j) * np.exp(0.12j * time)
    centres = moving = np.column_stack([turned.real, turned.imag]) + middle
    radii = np.full(11, 9.0)
    if time >= 3:  # The third nucleus has divided.
        apart = np.array([3 * time, 0])
        centres = np.vstack([moving[:2], moving[2] - apart, moving[3:], moving[2] + apart])
        radii[[2, -1]] = 7
    near, _, which = distances(centres)
    frames.append(below(radii[which], near))
save("movie.tif", frames, axes="TYX", finterval=120)

tifffile.imwrite("corrected.tif", np.uint8((cell + 1) * (nearest < 9)))
