import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from scipy import special

from rlrun.distributions import normal


@pytest.mark.parametrize("jit_compile", [False, True])
def test_log_cdf_and_its_derivatives(jit_compile):
    z = np.float32([*-np.geomspace(1e4, 15, 200), *np.arange(-15, 5.01, 1 / 64)])

    @tf.function(jit_compile=jit_compile, autograph=False)
    def derivatives(z):
        value = normal.log_cdf(z)
        slope = tf.gradients(value, z)[0]
        return value, slope, tf.gradients(slope, z)[0]

    value, slope, curvature = derivatives(z)
    z = z.astype(np.float64)
    hazard = np.sqrt(2 / np.pi) / special.erfcx(-z / np.sqrt(2))
    assert_allclose(value, special.log_ndtr(z), rtol=1e-5)
    assert_allclose(slope, hazard, rtol=1e-4)
    assert_allclose(curvature, -hazard * (z + hazard), rtol=2e-3)
    assert np.isfinite(derivatives(np.float32([-1e15, 14, 40, 1e15]))).all()
