import torch

from datahub_joins.encoder.adapter import adapter_parameters, attach_adapter, save_adapter
from datahub_joins.encoder.model import load_backbone
from datahub_joins.encoder.weights import Weights


def adapted(backbone):
    """An encoder with a random adapter attached, and that adapter's file."""
    torch.manual_seed(0)
    encoder = load_backbone(Weights(backbone))
    attach_adapter(encoder.network, None, rank=4)
    parameters = adapter_parameters(encoder.network)
    for parameter in parameters.values():
        parameter.data.normal_(0, 0.2)
    return encoder, save_adapter(parameters, Weights(backbone).card())
