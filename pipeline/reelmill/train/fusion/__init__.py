"""The fusion methods, by name. They are imported on use, so that a config is read without torch.

A late rule is a function from (streams, samples, classes) probabilities to (samples, classes). A learned
one also takes `HeldOut` scores. An early method is an `EarlyFusion` module.
"""

FIXED = {
    "mean": "reelmill.train.fusion.rules:mean",
    "sum": "reelmill.train.fusion.rules:mean",
    "max": "reelmill.train.fusion.rules:maximum",
    "product": "reelmill.train.fusion.rules:product",
}
LEARNED = {
    "weighted": "reelmill.train.fusion.rules:weighted",
    "bayes": "reelmill.train.fusion.rules:bayes",
    "dempster_shafer": "reelmill.train.fusion.evidence:dempster_shafer",
    "dempster_shafer_weighted": "reelmill.train.fusion.evidence:dempster_shafer_weighted",
    "random_forest": "reelmill.train.fusion.stacking:random_forest",
    "adaboost": "reelmill.train.fusion.stacking:adaboost",
    "bpan": "reelmill.train.fusion.bpan:bpan",
}
EARLY = {
    "add": "reelmill.train.fusion.merging:Add",
    "concat": "reelmill.train.fusion.merging:Concat",
    "modulate": "reelmill.train.fusion.modulate:Modulate",
    "lateral": "reelmill.train.fusion.lateral:Lateral",
    "mfas": "reelmill.train.fusion.mfas:Mfas",
    "vpn": "reelmill.train.fusion.vpn:Vpn",
    "mmtm": "reelmill.train.fusion.mmtm:Mmtm",
    "gate": "reelmill.train.fusion.gate:Gate",
    "trear": "reelmill.train.fusion.trear:Trear",
}
LATE = FIXED | LEARNED

FUSIONS = (*LATE, "distill", *EARLY)
# What `fusion: auto` compares, besides each stream alone. An early method costs a network for every fold.
AUTO_CANDIDATES = ("product", "mean", "weighted", "bayes", "dempster_shafer", "random_forest", "concat", "mmtm")
