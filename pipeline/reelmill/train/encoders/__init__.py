"""The encoders. `config/methods.py` names them.

An encoder is a function from an `Input` and its prepared width to four stages. Each stage is a module
from `Steps` to `Steps`, and gives (B, T, WIDTH). Fusion methods tap and exchange between the stages.
"""

WIDTH = 128
