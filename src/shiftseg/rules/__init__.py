"""The fitted rules, which say what it costs to merge two regions.

Each rule has the same steps. A *pixel network* looks at the image. Its outputs and the pixels are
added up into *sums* for each region and boundary. The sums of two neighbours give their *cues*,
from which a *pair network* gets the cost. An *embedding* is a few of the pixel network's outputs
that are close for pixels of one segment. A *block* is 2 x 2 pixels.
"""
