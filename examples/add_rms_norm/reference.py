"""What the operator should compute. The arguments and results have the names that its definition gives them."""

import numpy as np


def add_rms_norm(x1, x2, gamma, epsilon=1e-6):
    x = x1.astype(np.float32) + x2.astype(np.float32)
    rstd = 1 / np.sqrt(np.mean(x * x, axis=-1, keepdims=True) + np.float32(epsilon))
    y = x * rstd * gamma.astype(np.float32)
    return {"y": y.astype(x1.dtype), "rstd": rstd, "x": x.astype(x1.dtype)}
