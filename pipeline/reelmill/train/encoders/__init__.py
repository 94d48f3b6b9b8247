"""The encoders. `config/methods.py` names them.

An encoder is a function from an `Input` and its prepared width to four stages. Each stage is a module
from `Steps` to `Steps`, and gives (B, T, channels), with the input's `channels`.
Fusion methods tap and exchange between the stages.
"""

# The channels, unless an experiment sets `width`.
WIDTH = 128
