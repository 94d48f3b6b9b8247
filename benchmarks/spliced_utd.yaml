# Localisation in recordings spliced from UTD-MHAD (Chen, Jafari and Kehtarnavaz, ICIP 2015).
labels: data/spliced/annotations.json
store: features

stages:
  skeleton: {op: arrays, path: data/spliced/skeleton, rate: 7.5}
  inertial: {op: arrays, path: data/spliced/inertial, rate: 7.5}

experiments:
  auto: &auto {task: localize, inputs: [skeleton, inertial], seeds: 3}
  rpn: {<<: *auto, model: rpn}
  mil: {<<: *auto, model: mil}
  segments: {<<: *auto, supervision: segments}
