"""Random rotations: ρ times one is a matrix that contracts by exactly ρ."""

import numpy as np

from stablesysid._arrays import Array


def rotation(size: int, rng: np.random.Generator) -> Array:
    """Draw an orthogonal matrix uniformly."""
    orthogonal, triangular = np.linalg.qr(rng.normal(size=(size, size)))
    return orthogonal * np.sign(np.diag(triangular))
