"""What each of our optimizers is for."""

import keras
import numpy as np
import pytest

from transformer.training.relative_adam import RelativeAdam


@pytest.mark.parametrize(("size", "step"), [(100.0, 10.0), (0.5, 0.05), (0.0, 0.001)])
def test_relative_adam_moves_a_weight_by_a_share_of_its_own_size(size, step):
    weight = keras.Variable(np.full((3, 4), size, np.float32))
    RelativeAdam(0.1).apply([np.full((3, 4), 7.0, np.float32)], [weight])
    np.testing.assert_allclose(size - weight.numpy(), step, rtol=1e-4)
