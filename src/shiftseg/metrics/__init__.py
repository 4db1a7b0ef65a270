"""Measures of segmentation quality.

Score one segmentation with the measure's own function, such as `rand_index(labels, truths)`. To
score many, prepare each image's `Truths` once, collect `region_scores` and its siblings, and hand
them to `pool` for a data set's scores or to `optima` for ODS and OIS:

>>> truths = Truths([[1, 1, 2, 2]])
>>> cuts = [[[1, 1, 1, 1]], [[1, 1, 2, 2]], [[1, 2, 3, 4]]]
>>> optima([[region_scores(cut, truths) for cut in cuts]])["covering"]
Optimum(ods=1.0, ois=1.0, setting=1, by_setting=[0.5, 1.0, 0.5])
"""

from shiftseg.metrics.boundaries import (
    boundary_displacement_error,
    boundary_scores,
    displacement_scores,
)
from shiftseg.metrics.object_overlap import object_covering, object_scores
from shiftseg.metrics.pooling import Optimum, optima, pool
from shiftseg.metrics.region_overlap import (
    achievable_segmentation_accuracy,
    covering,
    global_consistency_error,
    rand_index,
    region_scores,
    undersegmentation_error,
    variation_of_information,
)
from shiftseg.metrics.truths import Truths
from shiftseg.metrics.unsupervised import (
    color_entropy,
    count_segments,
    evaluation_function,
    gradient_entropy,
    mean_segment_size,
    uniformity,
)

__all__ = [
    "Optimum",
    "Truths",
    "achievable_segmentation_accuracy",
    "boundary_displacement_error",
    "boundary_scores",
    "color_entropy",
    "count_segments",
    "covering",
    "displacement_scores",
    "evaluation_function",
    "global_consistency_error",
    "gradient_entropy",
    "mean_segment_size",
    "object_covering",
    "object_scores",
    "optima",
    "pool",
    "rand_index",
    "region_scores",
    "undersegmentation_error",
    "uniformity",
    "variation_of_information",
]
