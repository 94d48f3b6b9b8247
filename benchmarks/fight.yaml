# Two-stream classification of the Surveillance Camera Fight Dataset (Aktı, Tataroğlu and Ekenel, IPTA 2019).
# benchmarks/README.md says what belongs in data/.
videos: data/fight
labels: data/fight/labels.csv
store: features

stages:
  frames: {op: decode, fps: 25, short_side: 256, store: false}
  flow: {op: tvl1, input: frames}
  rgb_i3d: {op: i3d, input: frames, weights: data/weights/rgb.pt}
  flow_i3d: {op: i3d, input: flow, weights: data/weights/flow_from_rgb.pt}
  fast_flow: {op: tvl1, input: frames, preset: fast, store: false}
  fast_flow_i3d: {op: i3d, input: fast_flow, weights: data/weights/flow_from_rgb.pt}

experiments:
  two_stream: {inputs: [rgb_i3d, flow_i3d], folds: 5}
  everything: {inputs: [rgb_i3d, flow_i3d], fusion: all, folds: 5}
  fast: {inputs: [rgb_i3d, fast_flow_i3d], folds: 5}
