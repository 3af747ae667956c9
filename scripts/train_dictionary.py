"""Make the dictionary that ships with `vmp`: python scripts/train_dictionary.py

The pictures come with scikit-image and are CC0 or in the public domain. None of them is, or
shares a source with, a benchmark scene.
"""

import numpy as np
from PIL import Image
from skimage import data

from cgi_rig.exchange.pictures import shrink
from cgi_rig.solvers.priors.dictionary import SHIPPED_PATH
from cgi_rig.solvers.priors.ksvd import learn_dictionary

PICTURES = ("brick", "cell", "clock", "coffee", "gravel", "horse", "rocket", "text")
SHORT_SIDES = (48, 64, 96, 128)  # the sizes at which single-pixel images are taken


def training_images():
    for name in PICTURES:
        picture = Image.fromarray(getattr(data, name)())
        for side in SHORT_SIDES:
            small = shrink(picture, side)
            yield from (small, small.T, small[::-1], small[::-1].T)


if __name__ == "__main__":
    np.save(SHIPPED_PATH, learn_dictionary(training_images()))
    print(f"Wrote {SHIPPED_PATH}")
