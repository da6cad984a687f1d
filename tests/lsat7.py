"""LSAT section 7, and TAM's fits of it.

The counts are from Bock and Lieberman (1970), Psychometrika 35, 179-197. The estimates are those of
TAM 4.3.25 (Robitzsch, Kiefer and Wu), on 121 nodes from -8 to 8, converged to 1e-8.
"""

from itertools import product

import numpy as np

# Of the patterns 00000, 00001, ..., 11111.
COUNTS = [
    12, 19, 1, 7, 3, 19, 3, 17, 10, 5, 3, 7, 7, 23, 8, 28,
    7, 39, 11, 34, 14, 51, 15, 90, 6, 25, 7, 35, 18, 136, 32, 308,
]  # fmt: skip
RESPONSES = np.repeat(list(product([0, 1], repeat=5)), COUNTS, axis=0)
# `scores` are a pattern's EAP, its SD, WLE and its SE.
TAM = {
    "rasch": {
        "loglik": -2664.900891,
        "slope": [1, 1, 1, 1, 1],
        "difficulty": [-1.868265, -0.791006, -1.46098, -0.521506, -1.992975],
        "latent_variance": 1.022662,
        "eap_reliability": 0.431626,
        "wle_reliability": -0.122854,
        "scores": {
            "00000": [-1.92588, 0.71227, -3.89642, 1.6604],
            "00110": [-0.9341, 0.7065, -1.70659, 0.94363],
            "01011": [-0.42221, 0.72699, -0.95705, 0.94515],
            "10001": [-0.9341, 0.7065, -1.70659, 0.94363],
            "11110": [0.13104, 0.76304, -0.11604, 1.07298],
            "11111": [0.75067, 0.81301, 1.25805, 1.66935],
        },
    },
    "2pl": {
        "loglik": -2658.805114,
        "slope": [0.987546, 1.080837, 1.707477, 0.76499, 0.735673],
        "difficulty": [-1.87926, -0.747541, -1.057236, -0.635302, -2.520764],
        "latent_variance": 1,
        "eap_reliability": 0.452305,
        "wle_reliability": -0.20162,
        "scores": {
            "00000": [-1.86978, 0.6927, -4.13707, 1.95733],
            "00110": [-0.75293, 0.67266, -1.26903, 0.83137],
            "01011": [-0.70344, 0.6748, -1.21099, 0.82828],
            "10001": [-1.08708, 0.66505, -1.70664, 0.89095],
            "11110": [0.2821, 0.75527, -0.00556, 1.04154],
            "11111": [0.72718, 0.80093, 1.08819, 1.6378],
        },
    },
}
