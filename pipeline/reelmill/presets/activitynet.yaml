# Weakly supervised localisation on ActivityNet 1.2 or 1.3.
# Relative paths start at this file's folder.

# Folders or archives of v_ID.mp4, .mkv or .webm.
videos: data/videos
store: features
# Its test labels are withheld, so training trains and validation tests.
labels: data/activity_net.v1-2.min.json

stages:
  # 25 frames a second and 16 a row, so that each row is 0.64 s.
  # CMCS's features squeeze every frame to 340x256, and so do these. W-TALC's do not state a size.
  frames: {op: decode, fps: 25, size: [340, 256], store: false}
  # TV-L1 optical flow, as the I3D weights were trained on. `preset: fast` is nearly four times as quick.
  # Stored, the flow of hundreds of hours would take hundreds of gigabytes.
  flow: {op: tvl1, input: frames, store: false}
  rgb_i3d: {op: i3d, input: frames, weights: i3d.rgb_kinetics400, window: 16, stride: 16}
  flow_i3d: {op: i3d, input: flow, weights: i3d.flow_kinetics400, window: 16, stride: 16}

experiments:
  locate:
    task: localize
    inputs: [rgb_i3d, flow_i3d]
    protocol: {tiou: "0.5:0.05:0.95"}
