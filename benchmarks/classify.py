"""Classes from a few points, against a random forest on scikit-image's features of each pixel."""

import numpy as np
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier

import shiftseg


def by_pixel(image, samples):
    features = multiscale_basic_features(image, channel_axis=-1)
    forest = RandomForestClassifier(n_jobs=-1).fit(features[samples > 0], samples[samples > 0])
    return forest.predict(features.reshape(samples.size, -1))


def case(bench):
    """1 MP, with 20 points in each of five classes of brightness."""
    image = bench.mosaic(1)
    samples = np.zeros(image.shape[:2], int)
    places = np.random.default_rng(0).choice(samples.size, 100, replace=False)
    brightness = image.reshape(-1, 3)[places].sum(axis=1)
    samples.flat[places[np.argsort(brightness)]] = np.arange(100) // 20 + 1
    return image, samples


def run(bench):
    bench.section("Classifying")
    inputs = [case(bench)]
    ours = bench.seconds(lambda each: shiftseg.classify(*each), inputs)
    theirs = bench.seconds(lambda each: by_pixel(*each), inputs, 1)
    bench.ratio("classify: 1 MP, 100 points", ours, "a forest on multiscale features", theirs, 5)
