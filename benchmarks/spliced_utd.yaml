# Localisation in recordings spliced from UTD-MHAD (Chen, Jafari and Kehtarnavaz, ICIP 2015), with an ablation.
labels: data/spliced/annotations.json
store: features

stages:
  skeleton: {op: arrays, path: data/spliced/skeleton, rate: 7.5}
  inertial: {op: arrays, path: data/spliced/inertial, rate: 7.5}

experiments:
  rpn: &rpn {task: localize, inputs: [skeleton, inertial], model: rpn, seeds: 3}
  auto: &auto {task: localize, inputs: [skeleton, inertial], seeds: 3}
  mil: {<<: *auto, model: mil}

  rpn_no_smoothing: {<<: *rpn, smooth_seconds: 0}
  rpn_no_weighting: {<<: *rpn, rpn: {similarity_weighting: false}}
  rpn_no_updates: {<<: *rpn, rpn: {prototype_updates: 0}}
  rpn_no_suppression: {<<: *rpn, rpn: {suppression: 0}}
  rpn_no_clustering: {<<: *rpn, rpn: {clustering: 0}}
  rpn_no_attention: {<<: *rpn, rpn: {attention: false}}
  rpn_no_co_occurrence: {<<: *rpn, rpn: {co_occurrence: false}}
  rpn_shared_weights: {<<: *rpn, rpn: {separate_weights: false}}
  rpn_free_prototypes: {<<: *rpn, rpn: {prototypes: free}}
  rpn_linear: {<<: *rpn, rpn: {prototypes: linear}}
  rpn_early: {<<: *rpn, fusion: early}

  auto_no_smoothing: {<<: *auto, smooth_seconds: 0}
  auto_one_stage: {<<: *auto, auto: {second_stage: false}}
  auto_no_agreement: {<<: *auto, auto: {agreement: 0}}
  auto_no_coverage: {<<: *auto, auto: {coverage: 0}}
  auto_no_suppression: {<<: *auto, auto: {suppression: 0}}
  auto_early: {<<: *auto, fusion: early}
