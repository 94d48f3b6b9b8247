# Two-stream classification of HMDB51. JHMDB has the same layout.
# Relative paths start at this file's folder.

# The published RAR of RARs, or its unpacked folders.
videos: data/hmdb51_org.rar
store: features
# All three splits, with their mean. For one alone: `reelmill train --set 'labels=.../*_test_split1.txt'`.
labels: data/testTrainMulti_7030_splits

stages:
  # Its clips are short, so rows overlap by half.
  frames: {op: decode, fps: 25, short_side: 256, store: false}
  # TV-L1 optical flow, as the I3D weights were trained on. `preset: fast` is nearly four times as quick.
  flow: {op: tvl1, input: frames}
  rgb_i3d: {op: i3d, input: frames, weights: i3d.rgb_kinetics400, window: 16, stride: 8}
  flow_i3d: {op: i3d, input: flow, weights: i3d.flow_kinetics400, window: 16, stride: 8}

# Each stream is also scored alone. `fusion: auto` picks a method by validation, and `fusion: all` shows every one.
experiments:
  best: {task: classify, inputs: [rgb_i3d, flow_i3d], fusion: auto}
  # The two that papers usually report. They reuse the models above.
  late: {task: classify, inputs: [rgb_i3d, flow_i3d], fusion: mean}
  early: {task: classify, inputs: [rgb_i3d, flow_i3d], fusion: concat}
