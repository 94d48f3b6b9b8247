# UTD-MHAD (Chen, Jafari and Kehtarnavaz, ICIP 2015). In its standard split, odd subjects train and even ones test.
labels: data/utd_mhad/labels.csv
store: features

stages:
  skeleton: {op: arrays, path: data/utd_mhad/skeleton, rate: 30}
  inertial: {op: arrays, path: data/utd_mhad/inertial, rate: 50}
  heatmaps: {op: heatmaps, input: skeleton, size: 32, store: false}
  depth: {op: depth, path: data/utd_mhad/depth, store: false}
  depth_looks: {op: image_features, input: depth, model: resnet18.a1_in1k, stride: 3}

experiments:
  sensors: {inputs: [skeleton, inertial], seeds: 3}
  volumes: {inputs: [heatmaps], seeds: 3}
  by_subject: {inputs: [skeleton, inertial], fusion: product, folds: groups}
  with_depth: {inputs: [skeleton, inertial, depth_looks], folds: 4}
  everything: {inputs: [skeleton, inertial, depth_looks], fusion: all, folds: 4}
  weak_guide: {inputs: [skeleton, depth_looks], fusion: [lateral, trear], folds: 4}
