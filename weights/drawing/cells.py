"""Microscopy: objects on a ground, stained tissue, and cells that only membranes part."""

import numpy as np

from drawing import figures, sensors, shapes, surroundings, textures
from drawing.canvas import Array, Canvas, Drawing, bell, blurred, depth, ramp
from drawing.shapes import Objects
from drawing.textures import any_texture


def _any_objects(c: Canvas, size: float) -> Objects:
    if c.chance(0.05):
        return shapes.lattice(c, size)
    form = {"wobble": c.scale(0.01, 0.1), "oblong": c.scale(0.08, 0.45)}
    if c.chance(0.1):  # rods
        form = {"wobble": 0.03, "oblong": c.between(0.5, 0.9), "squareness": 3}
    elif c.chance(0.1):  # spread cells
        form["wobble"] = c.between(0.1, 0.2)
    return shapes.scatter(
        c,
        size,
        c.scale(0.015, 0.4) if c.chance(0.6) else c.between(0.3, 1.2),
        aligned=c.chance(0.2),
        clumping=c.between(0, 0.8),
        variety=c.scale(0.1, 0.45),
        **form,
    )


def _inner_pattern(c: Canvas, objects: Objects, size: float) -> Array:
    """How much stain each pixel of an object holds, around 1: chromatin, nucleoli and a rim."""
    labels, inward = objects.labels, depth(objects.labels)
    grains = c.fractal(0.8, max(1, size / c.between(4, 12)), c.between(0, 0.8))
    pattern = np.exp(grains * c.scale(0.03, 0.4) * c.each(labels, 0.5, 1.4))
    if c.chance(0.5):
        bodies = ramp(2 * (c.noise(max(1, size / c.between(6, 12))) - c.between(1, 1.8)))
        pattern *= 1 + bodies * ramp(inward - size / 15) * c.between(-0.7, 1.2)
    if c.chance(0.35):
        rim = bell(inward, 0.8 + size * c.between(0.02, 0.1)) * (1 + 0.3 * grains)
        hollow = c.each(labels, 0, 1.3).clip(max=1) * c.between(0.2, 0.8)
        pattern *= 1 - hollow * (1 - rim)
    else:
        pattern *= (1.02 - objects.radius**2) ** c.scale(0.02, 0.45)
    return pattern * (1 - c.between(0, 0.7) * bell(inward, 1 + size / 30))


def objects_on_ground(c: Canvas) -> Drawing:
    """Nuclei, cells, colonies or particles: glowing, absorbing, or seen only by their relief."""
    size = c.scale(8, 45) if c.chance(0.75) else c.scale(45, 130)
    return _lit(c, _any_objects(c, size), size)


def spots(c: Canvas) -> Drawing:
    """Objects of a few pixels, at times among far larger ones."""
    size = c.scale(3.2, 8)
    if c.chance(0.15):
        return _lit(c, shapes.lattice(c, size, c.between(2, 9)), size)
    form = {"wobble": 0.02, "oblong": 0.1, "variety": 0.2, "clumping": c.between(0, 0.1)}
    labels = shapes.scatter(c, size, c.scale(0.003, 0.15), **form).labels
    for _ in range(c.rng.integers(1, 3) * c.chance(0.45)):
        larger = shapes.scatter(c, c.scale(12, 220), c.scale(0.05, 0.3), clumping=0).labels
        clear = (depth(larger) > 4) & (larger == 0)
        labels = np.where(larger > 0, larger + labels.max(), labels * clear)
    return _lit(c, figures.of_labels(labels), size)


def odd_shapes(c: Canvas) -> Drawing:
    kinds = (figures.strands, 3.5, 22), (figures.branched, 12, 55), (figures.rings, 18, 100)
    figure, least, most = kinds[c.rng.choice(3, p=(0.5, 0.38, 0.12))]
    size = c.scale(least, most)
    return _lit(c, figure(c, size), min(size, 12) if figure is not figures.strands else size)


def silhouettes(c: Canvas) -> Drawing:
    """Evenly filled objects, of which only the shape tells where one ends and the next begins."""
    kind, size = c.rng.choice(3, p=(0.55, 0.2, 0.25)), c.scale(14, 45)
    if kind == 2:
        form = {"wobble": 0.01, "oblong": 0.05, "clumping": 0.6, "variety": 0.15}
        labels = shapes.scatter(c, size, c.scale(0.05, 0.3), **form).labels
    else:
        labels = (figures.strands(c, size / 4) if kind else figures.branched(c, size)).labels
    pixels = c.tinted((labels > 0).astype(np.float32)) * c.sign(0.65)
    return Drawing(sensors.recorded(c, pixels, c.scale(0.01, 0.15), blur=1.5), labels, labels > 0)


def bacteria(c: Canvas) -> Drawing:
    """Rods or cocci, dark in a bright halo as phase contrast shows them, or glowing."""
    width = c.scale(4.5, 18)
    kinds = figures.packed_colony, figures.colony, figures.strands
    rods = c.rng.choice(kinds, p=(0.6, 0.27, 0.13))(c, width)
    if c.chance(0.2):
        return _lit(c, rods, width)
    labels, inside = rods.labels, rods.labels > 0
    thickness = np.sqrt(1 - rods.radius**2) * inside * c.each(labels, c.between(0.6, 1), 1)
    if c.chance(0.6):  # Thick cells are evenly dark.
        thickness = np.tanh(thickness * c.between(1.5, 4))
    cleft = c.scale(0.12, 0.7) * np.exp(0.35 * c.noise(width))
    thickness *= 1 - cleft.clip(max=1) * bell(depth(labels), 0.6 + width / 12)
    thickness *= np.exp(c.noise(width / 2) * c.scale(0.02, 0.15))
    halo = blurred(thickness, width * c.scale(0.5, 2.5)) * c.between(0.3, 1.2)
    halo *= 1 - thickness.clip(max=1) * c.between(0, 0.9)
    pixels = c.tinted(halo - thickness, 0.2) + any_texture(c, width / 2) * c.scale(0.005, 0.06)
    pixels = sensors.recorded(c, pixels, c.scale(0.005, 0.1), blur=0.6 + width / 7)
    return Drawing(pixels, labels, inside)


def spread_cells(c: Canvas) -> Drawing:
    """Whole cells with a grainy cytoplasm that thins out, and a nucleus that is no segment."""
    size = c.scale(20, 75)
    if c.chance(0.5):
        labels = figures.branched(c, 0.8 * size).labels
    else:
        form = {"wobble": c.between(0.1, 0.25), "oblong": c.between(0.2, 0.7)}
        labels = shapes.scatter(c, 1.2 * size, c.scale(0.08, 0.9), **form).labels
    inside, inward = labels > 0, depth(labels)
    body = (0.25 + inward / size) ** c.between(0.2, 1.6) * np.exp(c.each(labels, -1, 1))
    body *= np.exp(c.fractal(1, size / 3, 0.6) * c.scale(0.1, 0.5)) * inside
    body *= 1 + c.between(0, 0.3) * textures.fibres(c, 2) + textures.spots(c, 2).clip(0) * 0.15
    centre = blurred(figures.of_labels(labels).radius, size / 8) < c.between(0.3, 0.5)
    body *= 1 + blurred(centre, 1.2) * c.between(-0.7, 1.2)
    body += blurred(body, size / 4) * c.scale(0.02, 0.4)
    noise = np.median(body[inside] if inside.any() else 1) * c.scale(0.03, 0.7)
    return Drawing(sensors.recorded(c, c.tinted(body) * c.sign(0.8), noise), labels, inside)


def blank(c: Canvas) -> Drawing:
    """Bare glass or an empty field, of which the camera records only a few levels."""
    pixels = c.rng.standard_normal((*c.shape, c.bands), np.float32)
    pixels = blurred(pixels, c.scale(0.1, 0.8)) * c.scale(0.8, 5)
    pixels = np.rint(
        c.between(30, 230) + pixels + c.tinted(c.noise(300), 0.1) * c.scale(0.01, 8)
    ).clip(0, 255)
    if c.bands in (1, 3) and c.chance(0.8):
        pixels = sensors.as_jpeg(pixels, int(c.between(55, 92)))
    return Drawing(pixels, np.zeros(c.shape, np.int32), np.zeros(c.shape, bool))


def _lit(c: Canvas, objects: Objects, size: float) -> Drawing:
    labels, inside, count = objects.labels, objects.labels > 0, objects.labels.max() + 1
    brightness = np.exp(c.rng.normal(0, c.scale(0.08, 0.55), count)).astype(np.float32)[labels]
    signal = inside * brightness * _inner_pattern(c, objects, size)
    if c.chance(0.2):  # solid particles, which only their outlines tell apart
        signal = inside * brightness ** c.between(0, 0.5)
    if c.chance(0.1):  # a few outshine the rest
        signal *= np.where(c.each(labels) < c.scale(0.04, 0.3), c.scale(4, 150), 1)
    if c.chance(0.3):  # some are out of focus
        soft = signal * (c.each(labels) < 0.35)
        signal += blurred(soft, size * c.between(0.03, 0.1)) - soft
    if c.chance(0.15):  # phase contrast, or light from one side
        height = blurred(inside * np.sqrt(1 - objects.radius**2) * size / 3, 0.8)
        down, across = np.gradient(height)
        halo = blurred(signal, 1 + size / 12) - signal
        relief = c.turned(c.between(0, 7), down, across)[0] if c.chance(0.5) else 2 * halo
        signal = signal * c.between(-0.3, 0.5) + relief
    else:
        signal += blurred(signal.clip(max=6), size * c.between(0.15, 0.6)) * c.scale(0.01, 0.6)
    tints = c.tint(0.6) + c.colours(count) * c.scale(0.02, 0.5) * (c.bands > 1)
    pixels = signal[..., None] * tints[labels]

    if c.chance(0.3):  # cytoplasm, which is ground
        reach = size * c.between(0.2, 0.8) * np.exp(0.4 * c.noise(size / 2))
        around = ramp((reach - depth(inside) * ~inside) / c.scale(1, size / 2))
        faint = around * np.exp(0.3 * textures.fibres(c, 2)) * c.scale(0.05, 0.3)
        pixels += c.tinted(faint, 0.8)
    pixels += any_texture(c, size / 4) * c.scale(0.004, 0.13)
    pixels += c.tinted(c.fractal(size, 200, 1)) * c.scale(0.01, 0.25)
    if c.chance(0.3) and size > 8:  # dust
        pixels += c.tinted(np.maximum(c.noise(c.scale(0.8, 2)) - 3, 0)) * c.scale(0.5, 4)
    noise = c.scale(0.008, np.clip(size / 45, 0.15, 0.8))
    if c.chance(0.5):  # photon noise
        shot = c.rng.standard_normal(pixels.shape, np.float32) * np.sqrt(abs(pixels) + 0.05)
        pixels += shot * noise * 2
    if c.chance(0.15):
        pixels = np.minimum(pixels, c.between(0.7, 1.5))
    pixels = sensors.recorded(c, pixels, noise, blur=min(2.2, 0.6 + size / 18))
    if c.chance(0.2):  # the camera's black level hides the ground
        pixels = np.maximum(pixels, np.median(pixels[~inside], axis=0) if not inside.all() else 0)
    drawing = Drawing(pixels * c.sign(0.62), labels, inside)
    return surroundings.in_dish(c, drawing) if c.chance(0.18) else drawing


def stained_tissue(c: Canvas) -> Drawing:
    """Nuclei amid cytoplasm, fibres and empty spaces, in two stains that absorb light."""
    size = c.scale(9, 34)
    lumen = c.fractal(size / 3, size * c.between(1.5, 6), 1.3) > c.between(0.7, 2.8)
    epithelium = c.fractal(size, 6 * size, 1.2) > c.between(-1, 1.3)
    form = {
        "wobble": c.between(0.05, 0.14),
        "variety": 0.22,
        "clumping": c.between(0.1, 0.7),
        "aligned": True,
    }
    where = epithelium & ~lumen
    plump = shapes.scatter(
        c, size, c.scale(0.1, 1.0), oblong=c.between(0.1, 0.4), where=where, **form
    )
    first = plump.labels > 0
    where = (depth(first) > size / 4) & ~first & ~lumen
    smaller, oblong = size * c.between(0.55, 0.9), c.between(0.1, 0.75)
    others = shapes.scatter(c, smaller, c.scale(0.01, 0.2), oblong=oblong, where=where, **form)
    labels = np.where(
        first | (others.labels == 0), plump.labels, others.labels + plump.labels.max()
    )
    inside = labels > 0
    density = np.where(first, _inner_pattern(c, plump, size), _inner_pattern(c, others, size) * 1.3)
    nuclear = density * np.exp(c.each(labels, -1, 1) * c.between(0.2, 1.5)) * c.scale(0.6, 2.6)

    streaks = textures.fibres(c, size * c.scale(0.06, 0.35)) * c.between(0.2, 1.5)
    clumps = c.fractal(size / 8, size, c.between(0.3, 1)) * c.between(0.1, 0.55)
    cytoplasm = np.exp(c.fractal(1, size, c.between(0.2, 0.9)) * c.between(0.1, 0.55))
    if c.chance(0.65):  # the cells' own borders, or the walls of vacuoles
        walls = bell(depth(shapes.cells(c, size * c.between(0.8, 2))), c.scale(1, 1 + size / 6))
        cytoplasm *= 1 + (walls - 0.4) * c.between(-0.7, 2.2) * ramp(c.noise(size) + 0.3)
    share = blurred(epithelium, c.scale(1, 8))
    matrix = cytoplasm * share * c.between(0.4, 1.2) + np.exp(streaks + clumps) * (1 - share)
    solid = blurred(~lumen, c.scale(0.6, 2.5))
    for gaps in (textures.fibres(c, size / 3), c.fractal(size / 5, size * c.scale(0.3, 1), 1)):
        solid *= 1 - ramp(c.scale(0.6, 2.5) * (gaps - c.between(0.6, 2.8))) * c.between(0.6, 1)
    if c.chance(0.3):  # pale rings around nuclei
        solid *= 1 - bell(depth(inside), size / 6) * ramp(c.noise(size)) * 0.8
    counter = matrix * solid
    leak = counter ** c.between(0.7, 1.2) * c.scale(0.04, 0.45) * np.exp(0.3 * c.noise(size))
    if c.chance(0.25):  # red blood cells
        blood = shapes.scatter(c, size * 0.7, c.scale(0.01, 0.15), clumping=0.85, wobble=0.1).labels
        counter += (blood > 0) * c.between(0.5, 2) * c.each(blood, 0.5, 1)
    for _ in range(c.rng.integers(1, 4)):  # grazed nuclei, mucus and debris, which nobody outlines
        scraps = shapes.scatter(
            c, size * c.scale(0.25, 0.8), c.scale(0.02, 0.25), wobble=0.2, oblong=0.6
        )
        faint = (1 - scraps.radius**2) * c.each(scraps.labels, 0, 1) * solid
        leak += (
            blurred(faint, 1 + size / 25)
            * c.between(0.2, 1.5)
            * np.median(nuclear[inside] if inside.any() else 1)
            / 2
        )
    # A nucleus's stain spills a little past its outline, as the section is thicker than the focus.
    spill = c.scale(0.4, 1 + size / 16)
    held = blurred(inside * np.maximum(nuclear, 0.25), spill)
    nuclear = leak + np.maximum(held, inside * np.maximum(nuclear, 0.25) * c.between(0.5, 1))
    body = blurred(inside, spill)
    counter = (counter + body * (c.between(0.4, 1.1) - counter) * 0.6) * c.scale(0.15, 1.6)

    stains = abs(np.array([c.tint(0.4), c.tint(0.8)])) * 0.6
    if c.bands == 3 and c.chance(0.85):  # haematoxylin, with eosin or DAB
        second = (0.15, 0.9, 0.3) if c.chance(0.75) else (0.3, 0.57, 0.78)
        stains = abs(np.array([(0.7, 0.85, 0.42), second]) + c.rng.normal(0, 0.08, (2, 3)))
    absorbed = np.dstack([nuclear, counter]) @ stains.astype(np.float32)
    pixels = np.exp(-absorbed) if c.chance(0.92) else absorbed / 2
    pixels = sensors.recorded(c, pixels, c.scale(0.003, 0.03), blur=0.8 + size / 20)
    return Drawing(pixels, np.where(inside, labels + 1, lumen), inside)


def membranes(c: Canvas) -> Drawing:
    """Packed cells with dark or glowing walls. Their organelles and vesicles are no segments."""
    size, electron = c.scale(16, 80), c.bands == 1 and c.chance(0.75)
    if c.chance(0.9 if electron else 0.4):
        labels = shapes.cells(c, size)
    else:
        labels = shapes.voronoi(c, size, c.scale(0.01, 0.12), c.scale(1, 2))
    inward, width = depth(labels), c.scale(0.8 + size / 60, 1.5 + size / 14)
    smear = np.exp(c.noise(size / 2) * c.between(0.1, 0.55))  # walls that are cut at a slant
    strength = (1 + c.between(0.1, 0.35) * c.noise(size / 4)).clip(0.1) / np.maximum(
        smear, 1
    ) ** 0.6
    wall = bell(inward + 0.4, width * smear) * strength
    if c.chance(0.3):  # two membranes with a cleft between them
        wall *= 1 - c.between(0.2, 0.7) * bell(inward, 0.4 * width) * ramp(c.noise(size / 2))

    filling = c.each(labels, 0, 1) ** 2 * c.scale(0.05, 0.5)
    filling += c.fractal(size / 8, size / 2, 0.3) * c.scale(0.02, 0.12)
    for kind in (textures.mottle, textures.spots, textures.rings if electron else textures.fibres):
        texture = kind(c, c.scale(1, 1.5 + size / 20) * (1.8 if kind is textures.rings else 1))
        filling -= texture * c.scale(0.04, 0.25) * c.each(labels, -0.3, 1.5).clip(0)
    for _ in range(c.rng.integers(1, 4) if electron else c.chance(0.3)):  # mitochondria or nuclei
        body = min(size * c.scale(0.2, 1.1), 70)
        bodies = shapes.scatter(
            c, body, c.scale(0.02, 0.2), oblong=0.3, wobble=0.07, where=inward > 0.55 * body + 2
        ).labels
        darkness = c.each(bodies, *((0.3, 0.9) if body > size / 3 else (-0.2, 0.8)))
        darkness += (
            c.between(0.03, 0.2) * any_texture(c, 2, (textures.stripes, textures.mottle))[..., 0]
        )
        darkness += bell(depth(bodies), 0.9 * width) * c.between(0.2, 0.9) * (1 - darkness)
        filling += (darkness - filling) * (bodies > 0) * ramp(inward - 2)
    if electron and c.chance(0.7):  # scraps of inner membranes
        scraps = bell(c.noise(size / 4), 0.15) * ramp(2 * (c.noise(size / 4) - c.between(0.6, 1.4)))
        filling += scraps * c.between(0.3, 0.8)
    signal = filling + wall * (1 - filling.clip(0, 0.8))
    is_cell = np.ones(c.shape, bool)
    if not electron and c.chance(0.3):  # a colony, with empty ground around it
        is_cell = (np.bincount(labels.ravel(), c.noise(3 * size).ravel()) > 0)[labels]
        signal *= is_cell | (depth(is_cell) < width)
        labels = (labels + 1) * is_cell
    signal *= np.exp(c.noise(100) * c.between(0, 0.12 if electron else 0.5))
    pixels = c.tinted(signal) + c.colours(labels.max() + 1)[labels] * c.scale(0.01, 0.1)
    pixels *= -1 if electron else c.sign(0.75)
    pixels = sensors.recorded(c, pixels, c.scale(0.02, 0.28), blur=min(1.6, 0.5 + width / 2))
    return Drawing(pixels, labels, is_cell)
