"""The ground from above: farmland, land cover, towns and heights."""

import numpy as np

from drawing import sensors, shapes, textures
from drawing.canvas import Array, Canvas, Drawing, bell, blurred, depth, mixed, ramp, shifted
from drawing.textures import any_texture

_ROUGH = (textures.blocks, textures.blocks, textures.canopy, textures.mottle, textures.spots)


def farmland(c: Canvas) -> Drawing:
    """Fields of a few crops, some parted only by a hedge or a track, among woods and villages."""
    size = c.scale(9, 45) if c.chance(0.75) else c.scale(45, 140)
    labels = shapes.parcels(c, size)
    if c.chance(0.1):  # irrigated circles
        circles = shapes.scatter(c, 1.5 * size, 0.4, wobble=0, oblong=0, variety=0.1).labels
        labels = np.where(circles > 0, circles + labels.max(), labels)
    count, crops = labels.max() + 1, c.rng.integers(2, 9)
    crop = c.rng.choice(crops, count, p=c.rng.dirichlet(np.full(crops, 1.5)))
    own = c.scale(0.15, 0.7)
    pixels = (c.colours(crops)[crop] + own * c.colours(count))[labels]
    roughness = own * c.scale(0.08, 0.5)
    for kind in range(3):  # sowing and soil differ from field to field
        strength = (c.each(labels) < 0.45) * c.each(labels, 0.3, 1.6) * roughness
        sown = (textures.stripes, textures.fibres) if kind == 0 else (textures.mottle,)
        pixels += strength[..., None] * any_texture(c, size / (14 if kind == 0 else 4), sown)
    soil = c.fractal(size / 6, 2 * size, 0.8) * c.each(labels, 0, 1.5)
    pixels += c.tinted(soil, 0.8) * own * c.between(0, 0.65)

    inward = depth(labels)
    if c.chance(0.3):  # headlands
        turning = bell(inward, 1 + size / 12) * c.each(labels, -1, 1)
        pixels += c.tinted(turning) * own * c.between(0.2, 0.8)
    for colour, share in ((-c.tint(), 0.7), (c.tint(), 0.45)):  # hedges, then tracks
        if c.chance(share):
            groups = c.rng.integers(0, c.rng.choice([2, 3, 8, 50]), count)[labels]
            width = c.scale(0.6, 1 + size / 25) * np.exp(0.3 * c.noise(size / 3))
            gaps = ramp(c.noise(c.scale(2, size)) * 0.6 + c.between(0.2, 1.2))
            cover = bell(depth(groups) + 0.4, width) * gaps
            pixels = mixed(pixels, colour * c.between(0.5, 2.5), cover * c.between(0.3, 1))

    is_field = np.ones(c.shape, bool)
    for _ in range(c.rng.integers(4)):  # woods, villages and lakes
        area = c.fractal(size / 5, size * c.between(1, 4), 1.3) > c.between(1.1, 2)
        if c.chance(0.5):
            area = (np.bincount(labels.ravel(), area.ravel()) > size**2 * 0.3)[labels]
        filling = 1.3 * c.colours(1) + c.scale(0.05, 1.5) * any_texture(c, 1 + size / 20, _ROUGH)
        pixels, labels = mixed(pixels, filling, area), np.where(area, labels.max() + 1, labels)
        is_field &= ~area
    if c.chance(0.4):
        width = c.scale(2, 4 + size / 6)
        road = shapes.ribbons(c, c.scale(100, 300), width, c.scale(0.005, 0.12))
        pixels = mixed(pixels, 1.5 * c.colours(1), road)
        labels, is_field = np.where(road, labels.max() + 1, labels), is_field & ~road
    if c.chance(0.5):  # lone trees and farms
        pixels += (
            c.tinted(np.maximum(c.noise(c.scale(1, 2.5)) - c.between(2.6, 3.4), 0)) * 4 * c.sign()
        )
    if c.chance(0.17):
        return Drawing(sensors.speckled(c, pixels), labels, is_field)
    pixels = sensors.recorded(c, sensors.exposed(c, pixels), own * c.scale(0.02, 0.35), blur=1.2)
    return Drawing(pixels, labels, is_field)


def _cover(c: Canvas, size: float, roughness: float) -> tuple[Array, Array]:
    """The pixels and labels of large regions, which may differ more in texture than in colour."""
    classes = c.rng.integers(2, 6)
    labels = shapes.patches(c, size, classes)
    if c.chance(0.55):  # straight, man-made borders
        plots = shapes.parcels(c, size * c.between(0.5, 1))
        built = c.each(plots) < c.between(0.3, 1)
        labels = np.where(built, c.rng.integers(0, classes, plots.max() + 1)[plots], labels)
    labels = shapes.rounded(labels, c.between(1, 4))
    pixels, softness = np.zeros((*c.shape, c.bands), np.float32), c.scale(0.3, 3)
    for label, colour in enumerate(c.colours(classes)):
        strength = roughness * (c.scale(0.03, 0.3) if c.chance(0.3) else c.scale(0.5, 1.6))
        kinds = _ROUGH if c.chance(0.6) else ()
        texture = any_texture(c, min(4.5, size / 20), kinds)
        if c.chance(0.5):  # districts, each with a grain of its own
            other = c.each(shapes.voronoi(c, size / 3, 0.03)) < 0.5
            texture = mixed(texture, any_texture(c, min(4.5, size / 20), kinds), other)
        if c.chance(0.4):  # streets, streams and clearings, too small to matter at this scale
            lines = bell(depth(shapes.parcels(c, c.scale(15, 70))), c.scale(0.7, 1.8))
            texture += c.tinted(lines * ramp(c.noise(20) + 0.5)) * c.between(-2.5, 2)
        if c.chance(0.4):
            texture += c.tinted(textures.spots(c, c.scale(2, 6)), 1) * c.between(0.2, 0.7)
        texture *= np.exp(c.noise(size / 4) * c.between(0, 0.35))[..., None]
        drift = c.tinted(c.fractal(size / 30, size, 0.4), 0.8) * c.between(0.03, 0.4)
        filling = colour + strength * texture + drift * min(1, 0.3 + strength)
        pixels += filling * blurred(labels == label, softness)[..., None]
    return pixels, labels


def land_cover(c: Canvas) -> Drawing:
    """Water, forest, desert and town as wholes, seen by a camera or a radar."""
    pixels, labels = _cover(c, c.scale(50, 450), c.scale(0.15, 1.2))
    is_object = np.zeros(c.shape, bool)
    if c.chance(0.3):
        width = c.scale(4, 20)
        river = shapes.ribbons(c, c.scale(200, 400), width, c.scale(0.005, 0.15))
        pixels = mixed(pixels, 1.3 * c.colours(1) + 0.1 * any_texture(c, 2), river)
        labels = np.where(river, labels.max() + 1, labels)
    if c.chance(0.25):  # ponds, clearings or clouds
        spots = shapes.scatter(
            c, c.scale(12, 60), c.scale(0.01, 0.1), wobble=0.15, oblong=0.4
        ).labels
        is_object = spots > 0
        pixels = mixed(pixels, 2 * c.colours(1) + 0.2 * any_texture(c, 3), is_object)
        labels = np.where(is_object, labels.max() + spots, labels)
    if c.chance(0.3):
        return Drawing(sensors.speckled(c, pixels), labels, is_object)
    pixels = sensors.recorded(c, sensors.exposed(c, pixels), c.scale(0.01, 0.25))
    return Drawing(pixels, labels, is_object)


def town(c: Canvas) -> Drawing:
    """Roads, roofs and tree crowns from close by. Shadows, cars and markings are no segments."""
    size = c.scale(12, 60)
    pixels, labels = _cover(c, c.scale(100, 350), c.scale(0.08, 0.5))
    pixels *= 0.7
    free = labels != 0 if c.chance(0.6) else np.ones(c.shape, bool)
    if c.chance(0.8):
        width = size * c.between(0.25, 0.8)
        road = shapes.ribbons(c, size * c.between(3, 9), width, c.scale(0.002, 0.06)) & free
        marks = bell(depth(road) - width * c.between(0.2, 0.5), 0.7) * ramp(c.noise(4) + 0.5)
        cars = 3 * np.maximum(abs(cars := c.noise(1 + size / 20)) - 2, 0) * np.sign(cars)
        asphalt = 0.7 * c.colours(1) + c.tinted(marks * c.between(0, 0.8) + cars, 0.2)
        pixels = mixed(pixels, asphalt + 0.08 * any_texture(c, 6), road)
        labels, free = np.where(road, labels.max() + 1, labels), free & (depth(road) > size / 3)
        free &= ~road
    is_object = np.zeros(c.shape, bool)
    for roofs in (False, True):
        if c.chance(0.25):
            continue
        form = {"wobble": 0, "squareness": 12, "aligned": True, "oblong": 0.5} if roofs else {}
        where = free & (c.noise(3 * size) > c.between(-1.5, 0.5))
        own_size = size * (1 if roofs else c.scale(0.5, 1.3))
        things = shapes.scatter(
            c, own_size, c.scale(0.05, 0.6), where=where, **({"wobble": 0.13} | form)
        )
        tall, count = things.labels > 0, things.labels.max() + 1
        filling = c.colours(1) + c.between(0.1, 0.7) * c.colours(count)[things.labels]
        if roofs:
            pitch = np.sign(things.across) * c.each(things.labels, -1, 1) * c.between(0, 0.4)
            filling += pitch[..., None] + 0.6 + c.scale(0.03, 0.3) * any_texture(c, size / 12)
        else:
            leaves = any_texture(c, own_size / 10, (textures.canopy, textures.mottle))
            filling += c.scale(0.15, 0.6) * leaves - 0.6 * things.radius[..., None] ** 3
        shadow = textures.shadow_of(c, tall, own_size * c.scale(0.05, 0.4))
        pixels = mixed(mixed(pixels, -2.0, shadow * c.between(0.2, 0.8)), filling, tall)
        labels, is_object = np.where(tall, labels.max() + things.labels, labels), is_object | tall
    pixels = sensors.recorded(c, sensors.exposed(c, pixels), c.scale(0.01, 0.12), blur=1.1)
    return Drawing(pixels, labels, is_object)


def suburb(c: Canvas) -> Drawing:
    """Rows of houses with wings and pitched roofs, crowded by drives, sheds, cars and trees."""
    size = c.scale(12, 75)
    pixels, labels = _cover(c, c.scale(120, 400), c.scale(0.08, 0.45))
    pixels, is_object = 0.4 * pixels + 0.4 * c.colours(1) - 0.3, np.zeros(c.shape, bool)
    sun, shade, turn = c.between(0, 7), c.between(0.3, 0.9), c.between(0, 7) * c.chance(0.8)
    grain = any_texture(c, 2) * c.scale(0.02, 0.15) + c.tinted(c.noise(size / 4)) * 0.06
    along, across = c.turned(turn, c.y - c.side / 2, c.x - c.side / 2)

    def lay(where: Array, filling: Array, height: float, counts: bool) -> None:
        """`where` has a number from 1 for each thing."""
        nonlocal pixels, labels, is_object
        if height:
            offset = height * np.cos(sun), height * np.sin(sun)
            cast = np.maximum(*(shifted(where > 0, *np.multiply(offset, n)) for n in (0.5, 1)))
            pixels = mixed(pixels, -1.7, cast * shade)
        pixels = mixed(pixels, filling + grain, where > 0)
        labels = np.where(where > 0, labels.max() + where, labels)
        is_object = np.where(where > 0, counts, is_object)

    pitch = size * c.between(1.25, 2.2), size * c.between(1.5, 2.6)
    across = across + c.between(40, 41) * pitch[1]
    row, v = (across // pitch[1]).astype(int), (across % pitch[1] - pitch[1] / 2) / size
    along = along + c.each(row, 0, pitch[0])
    lots = 64 * row + np.floor(along / pitch[0]).astype(int) % 64
    u = (along % pitch[0] - pitch[0] / 2) / size
    is_built = np.bincount(lots.ravel(), c.noise(4 * size).ravel() + c.between(-0.2, 1.5)) > 0
    lots = (lots + 1) * is_built[lots]

    def boxes(share: float, side: float, scatter: float) -> tuple[Array, Array]:
        """A box in some of the lots: the depth below its outline, and which way it slopes."""
        du, dv = (each + c.each(lots, -scatter, scatter) for each in (u, v))
        ends, sides = (side / 2 * c.each(lots, 0.55, 1.25) - abs(each) for each in (du, dv))
        slope = np.where(
            ends * c.each(lots, 0, 3).clip(1) ** 3 < sides, np.sign(du), 0.7 * np.sign(dv)
        )
        return np.where((lots > 0) & (c.each(lots) < share), np.minimum(ends, sides), -1), slope

    def painted(spread: float, brighter: float) -> Array:
        return 0.4 * c.colours(1) + spread * c.colours(lots.max() + 1)[lots] + brighter

    lay(lots * (boxes(c.between(0, 0.9), 1.1, 0.5)[0] > 0), painted(0.25, 0.8), 0, False)  # yards
    street = (row % c.rng.integers(2, 4) == 0) & (v > pitch[1] / size / 2 - c.between(0.3, 0.7))
    lay(street * row, 0.3 * c.colours(1) + c.between(-0.3, 0.8), 0, False)
    for side in (0.22, 0.4):  # cars and sheds
        small = boxes(c.between(0.1, 0.8), side, 0.6)[0] > 0
        lay(lots * small, painted(1, 0.3), size * side / 8, True)
    (main, slope), (wing, wing_slope) = boxes(0.93, 1, 0.12), boxes(c.between(0, 0.9), 0.6, 0.4)
    roofs = (main > 0) | (wing > 0)
    light = np.where(main > wing, slope, wing_slope) * c.each(lots, -0.2, 1).clip(0)
    light = light * c.between(0, 0.45) + textures.spots(c, 1.5).clip(-3, 3) * c.scale(0.01, 0.08)
    filling = painted(c.between(0.3, 0.9), c.between(0, 0.9)) + light[..., None]
    lay(lots * roofs, filling, size * c.scale(0.03, 0.25), True)
    where = depth(roofs) * ~roofs > size / 6
    trees = shapes.scatter(
        c, size * c.scale(0.35, 0.9), c.scale(0.02, 0.3), wobble=0.14, where=where
    )
    leaves = any_texture(c, size / 14, (textures.canopy, textures.mottle)) * c.scale(0.15, 0.45)
    lay(trees.labels, 0.3 * c.colours(1) - 0.9 + leaves, size * c.scale(0.05, 0.3), True)
    pixels = sensors.recorded(c, sensors.exposed(c, pixels), c.scale(0.01, 0.1), blur=0.9)
    return Drawing(pixels, np.unique(labels, return_inverse=True)[1].reshape(c.shape), is_object)


def woodland(c: Canvas) -> Drawing:
    """Ragged crowns from close by, which may differ from the ground in little but their tint."""
    size = c.scale(12, 70)
    form = {"wobble": c.between(0.06, 0.16), "variety": 0.3, "clumping": c.between(0.1, 0.6)}
    labels, radius, _ = shapes.scatter(c, size, c.scale(0.2, 2), **form)
    twigs = c.fractal(1, size / 5, c.between(0, 0.6))
    inward = depth(labels > 0) * np.where(labels > 0, 1, -1) / size
    foliage = ramp(inward * c.scale(5, 30) + 0.5 * twigs)
    hue = c.rng.normal(size=c.bands) if c.chance(0.4) or c.bands != 3 else np.array([-0.3, 1, -1])
    leaf = (hue - hue.mean()) * c.scale(0.15, 0.9) + c.between(-0.9, 0.3) - (c.bands == 1)
    dome = blurred(np.sqrt(1 - radius**2) * (labels > 0), 1.5) * size / 4
    light = c.turned(c.between(0, 7), *np.gradient(dome))[0].clip(-1, 1) * c.between(0.1, 0.7)
    crowns = leaf + 0.2 * c.colours(labels.max() + 1)[labels] + (light - 0.4 * radius**4)[..., None]
    gaps = bell(depth(labels), size / 12) * ramp(c.noise(size / 4) + 0.3)
    crowns -= gaps[..., None] * c.between(0, 1.2)
    crowns += c.tinted(twigs + textures.canopy(c, c.scale(1, 3)), 0.15) * c.scale(0.15, 0.55)
    ground = c.tinted(c.fractal(0.8, size, c.between(0, 0.5)), 0.15) * c.scale(0.25, 0.9)
    shadow = textures.shadow_of(c, foliage > 0.5, size * c.scale(0.15, 0.9)) * ramp(twigs + 1)
    ground = mixed(ground, -1.8 - 0.4 * (hue - hue.mean()), shadow * c.between(0.3, 0.9))
    pixels = sensors.recorded(c, mixed(ground, crowns, foliage), c.scale(0.03, 0.25), blur=0.9)
    return Drawing(pixels, labels, labels > 0)


def terrain(c: Canvas) -> Drawing:
    """Heights and other smooth fields: hills and valleys, parted where the slopes turn over."""
    size = c.scale(25, 130)
    relief = c.noise(size) + 0.3 * c.noise(size / 2)
    if c.chance(0.6):  # valleys with flat floors
        relief = np.logaddexp(0, 3 * (relief + c.between(-0.3, 0.8))) / 3
    labels = (relief > blurred(relief, size / 2) + 0.02).astype(int)
    rough = c.fractal(2, size / 3, c.between(0.9, 1.6)) * c.scale(0.02, 0.12)
    pixels = c.tinted(relief + rough * (0.3 + abs(relief)))
    if c.chance(0.5):  # in whole metres
        pixels = np.rint(pixels * c.scale(15, 200))
    return Drawing(pixels, shapes.rounded(labels, size / 20), np.zeros(c.shape, bool))
