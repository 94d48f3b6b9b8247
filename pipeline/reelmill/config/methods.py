"""The methods that an experiment can name, and where each is defined.

They are imported on first use, so that a config is read without torch. A new method is one line here.
"""

# Encoders: a function that gives four stages.
NETWORKS = {
    "tcn": "reelmill.train.encoders.sequences:temporal_convolutions",
    "lstm": "reelmill.train.encoders.sequences:lstm",
    "transformer": "reelmill.train.encoders.sequences:transformer",
    "conv3d": "reelmill.train.encoders.maps:conv3d",
    "pa3d": "reelmill.train.encoders.maps:pa3d",
}
HEATMAP_ENCODERS = ("conv3d", "pa3d")
# Its weights are the text encoder's vectors for the classes' names.
ZERO_SHOT = "zero_shot"
# These see only the mean over time.
POOLED_ENCODERS = ("linear", "svm", ZERO_SHOT)

ENCODERS = (*NETWORKS, *POOLED_ENCODERS)

# Late rules: a function of the streams' scores. A learned one also takes held-out scores.
FIXED = {
    "mean": "reelmill.train.fusion.rules:mean",
    "sum": "reelmill.train.fusion.rules:mean",
    "max": "reelmill.train.fusion.rules:maximum",
    "product": "reelmill.train.fusion.rules:product",
}
LEARNED = {
    "weighted": "reelmill.train.fusion.rules:weighted",
    "weighted_product": "reelmill.train.fusion.rules:weighted_product",
    "bayes": "reelmill.train.fusion.rules:bayes",
    "dempster_shafer": "reelmill.train.fusion.evidence:dempster_shafer",
    "dempster_shafer_weighted": "reelmill.train.fusion.evidence:dempster_shafer_weighted",
    "random_forest": "reelmill.train.fusion.stacking:random_forest",
    "adaboost": "reelmill.train.fusion.stacking:adaboost",
    "bpan": "reelmill.train.fusion.bpan:bpan",
}
# Early methods: an `EarlyFusion`.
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
AUTO_CANDIDATES = (
    "product",
    "mean",
    "weighted",
    "weighted_product",
    "bayes",
    "dempster_shafer",
    "random_forest",
    "concat",
    "mmtm",
)

# Localisers: a `Localizer`.
LOCALIZERS = {
    "auto": "reelmill.train.localize.auto:Auto",
    "rpn": "reelmill.train.localize.rpn:Rpn",
    "mil": "reelmill.train.localize.mil:Mil",
}
