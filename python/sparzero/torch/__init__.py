"""Networks on PyTorch. Importing this imports torch.

A network of your own is a `torch.nn.Module` whose `__init__` takes a `Spec` or nothing. Its `forward` takes a float
tensor `[batch, *spec.observation_shape]`, and returns two:

- the logits, `[batch, spec.num_actions]`, of which spar ignores the illegal ones;
- the values in -1..1, `[batch, spec.num_values]`, or `[batch]` if there is one.

`Agent.module` gives any trained model as such a module. The built-in ones are a `ResNet` or an `Mlp`.
"""

from sparzero.torch._built_in import Mlp, ResNet
from sparzero.torch._shape import Spec

__all__ = ["Mlp", "ResNet", "Spec"]
