"""Handing features to other projects, and comparing them with other people's.

An exporter is a function of a `Selection` and an empty folder. It is imported on use.
"""

EXPORTERS = {
    "actionformer": "reelmill.exports.actionformer:export",
    "opentad": "reelmill.exports.opentad:export",
    "wtalc": "reelmill.exports.wtalc:export",
    "cola": "reelmill.exports.cola:export",
    "mstcn": "reelmill.exports.mstcn:export",
    "pyskl": "reelmill.exports.pyskl:export",
    "denseflow": "reelmill.exports.denseflow:export",
    "npy": "reelmill.exports.npy:export",
    "hdf5": "reelmill.exports.hdf5:export",
}
