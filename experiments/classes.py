"""The scores in docs/classifying.md: wrong pixels from 20 points a class, beside a forest."""

import numpy as np
from common import arguments, print_table
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier

import shiftseg

POINTS, SCORED_PIXELS = 20, 30_000


def errors(image, truth, draws):
    """For each draw of points, our share of wrong pixels and the forest's. 0 is unknown."""
    features = multiscale_basic_features(image, channel_axis=-1).reshape(truth.size, -1)
    ready, flat = shiftseg.Classifiable(image, channel_axis=-1), truth.ravel()
    for seed in range(draws):
        order = np.random.default_rng(seed).permutation(np.flatnonzero(flat))
        points = np.concatenate([order[flat[order] == c][:POINTS] for c in np.unique(flat[order])])
        scored = order[~np.isin(order, points)][-SCORED_PIXELS:]
        samples = np.zeros(truth.shape, int)
        samples.flat[points] = flat[points]
        forest = RandomForestClassifier(random_state=seed).fit(features[points], flat[points])
        found = ready.classify(samples).classes.flat[scored], forest.predict(features[scored])
        yield [(each != flat[scored]).mean() for each in found]


def row(name, found):
    ours, forest = np.mean(found, axis=0)
    return {"images": name, "classify": ours, "random forest": forest, "fewer": 1 - ours / forest}


def main():
    data = arguments(__doc__).data
    series, land = np.load(data / "geo/ndvi_series.npz"), data / "labelled/land"
    dates = list(errors(np.moveaxis(series["ndvi"], 0, -1), series["cover"], 10))
    views = []
    for path in sorted((land / "classes").iterdir()):
        image = shiftseg.read_image(next((land / "images").glob(f"{path.stem}.*"))).pixels
        views += errors(image, shiftseg.read_labels(path), 2)
    print_table("Wrong pixels", [row("ndvi_series", dates), row("land", views)])


if __name__ == "__main__":
    main()
