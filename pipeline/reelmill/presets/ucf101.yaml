# Two-stream classification of UCF101.
# Relative paths start at this file's folder.

# The published archive, or its unpacked folder.
videos: data/UCF101.rar
store: features
# All three splits, with their mean. For one alone: `reelmill train --set labels=.../trainlist01.txt`.
labels: data/ucfTrainTestlist

stages:
  frames: {op: decode, fps: 25, short_side: 256, store: false}
  # TV-L1 optical flow, as the I3D weights were trained on. `preset: fast` is nearly four times as quick.
  flow: {op: tvl1, input: frames}
  rgb_i3d: {op: i3d, input: frames, weights: i3d.rgb_kinetics400, window: 16, stride: 16}
  flow_i3d: {op: i3d, input: flow, weights: i3d.flow_kinetics400, window: 16, stride: 16}

# Each stream is also scored alone. `fusion: auto` picks a method by validation, and `fusion: all` shows every one.
experiments:
  best: {task: classify, inputs: [rgb_i3d, flow_i3d], fusion: auto}
  # The two that papers usually report. They reuse the models above.
  late: {task: classify, inputs: [rgb_i3d, flow_i3d], fusion: mean}
  early: {task: classify, inputs: [rgb_i3d, flow_i3d], fusion: concat}
