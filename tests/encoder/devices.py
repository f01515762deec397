import pytest
import torch

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no CUDA device.")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda)]
