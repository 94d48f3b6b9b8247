"""Handing features to other projects, and comparing them with other people's.

An exporter is a function of a `Selection` and an empty folder. It is imported on use.
"""

EXPORTERS = {
    "actionformer": "reelmill.exchange.actionformer:export",
    "opentad": "reelmill.exchange.opentad:export",
    "wtalc": "reelmill.exchange.wtalc:export",
    "cola": "reelmill.exchange.cola:export",
    "mstcn": "reelmill.exchange.mstcn:export",
    "pyskl": "reelmill.exchange.pyskl:export",
    "denseflow": "reelmill.exchange.denseflow:export",
    "npy": "reelmill.exchange.npy:export",
    "hdf5": "reelmill.exchange.hdf5:export",
}
