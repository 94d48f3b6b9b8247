"""The fusion methods. `config/methods.py` names them.

A late rule is a function from (streams, samples, classes) probabilities to (samples, classes). A learned
one also takes `HeldOut` scores. An early method is an `EarlyFusion` module.
"""
