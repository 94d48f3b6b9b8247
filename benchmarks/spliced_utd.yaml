# Localisation in recordings spliced from UTD-MHAD (Chen, Jafari and Kehtarnavaz, ICIP 2015), with an ablation.
labels: data/spliced/annotations.json
store: features

stages:
  skeleton: {op: arrays, path: data/spliced/skeleton, rate: 7.5}
  inertial: {op: arrays, path: data/spliced/inertial, rate: 7.5}

experiments:
  rpn: &rpn {task: localize, inputs: [skeleton, inertial], model: rpn, seeds: 3}
  auto: &auto {task: localize, inputs: [skeleton, inertial], seeds: 3}

  mil: {<<: *auto, seeds: 1, model: mil}
  rpn_seed_0: &rpn0 {<<: *rpn, seeds: 1}
  rpn_no_smoothing: {<<: *rpn0, smooth_seconds: 0}
  rpn_no_weighting: {<<: *rpn0, rpn: {similarity_weighting: false}}
  rpn_no_updates: {<<: *rpn0, rpn: {prototype_updates: 0}}
  rpn_no_suppression: {<<: *rpn0, rpn: {suppression: 0}}
  rpn_no_clustering: {<<: *rpn0, rpn: {clustering: 0}}
  rpn_no_attention: {<<: *rpn0, rpn: {attention: false}}
  rpn_free_prototypes: {<<: *rpn0, rpn: {prototypes: free}}
  rpn_early: {<<: *rpn0, fusion: early}
  auto_seed_0: &auto0 {<<: *auto, seeds: 1}
  auto_one_stage: {<<: *auto0, auto: {second_stage: false}}
  auto_one_stage_no_agreement: {<<: *auto0, auto: {second_stage: false, agreement: 0}}
  auto_one_stage_no_coverage: {<<: *auto0, auto: {second_stage: false, coverage: 0}}
