"""Made-up columns of eight rows."""

import numpy as np

X = np.array([-1.6, -1.1, -0.5, -0.2, 0.3, 0.8, 1.2, 1.9])
Y = np.array([-0.9, 0.2, -0.4, 0.7, 0.5, 1.8, 1.1, 2.6])
TIMES = np.array([0.4, 0.7, 1.3, 1.9, 2.2, 3.5, 4.1, 7.8])
SHARES = np.array([0.12, 0.31, 0.27, 0.45, 0.58, 0.52, 0.77, 0.91])
COUNTS = np.array([0, 2, 1, 0, 4, 3, 7, 5])
BITS = np.array([0, 0, 1, 0, 1, 0, 1, 1])
GROUP = np.array([0, 1, 0, 0, 1, 1, 0, 1])
ROW = np.arange(8)
