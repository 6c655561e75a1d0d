"""PyTensor is not typed; this name says where its variables go."""

from typing import Any

type Tensor = Any
