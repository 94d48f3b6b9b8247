# Classification of JHMDB (Jhuang et al., ICCV 2013), on its three official splits.
videos: data/jhmdb/videos
labels: data/jhmdb/splits
store: features

stages:
  frames: {op: decode, fps: 25, short_side: 256, store: false}
  flow: {op: tvl1, input: frames, store: false}
  rgb_i3d: {op: i3d, input: frames, weights: data/weights/rgb.pt, window: 16, stride: 8}
  flow_i3d: {op: i3d, input: flow, weights: data/weights/flow_from_rgb.pt, window: 16, stride: 8}
  xclip: {op: video_features, input: frames, model: microsoft/xclip-base-patch32, window: 32, stride: 16}
  dinov2: {op: image_features, input: frames, model: facebook/dinov2-small, stride: 8}

experiments:
  two_stream: {inputs: [rgb_i3d, flow_i3d]}
  everything: {inputs: [rgb_i3d, flow_i3d], fusion: all}
  xclip_and_flow: {inputs: [xclip, flow_i3d]}
  dinov2_and_flow: {inputs: [dinov2, flow_i3d]}
  all_four: {inputs: [rgb_i3d, flow_i3d, xclip, dinov2]}
  zero_shot: {inputs: [xclip], encoder: zero_shot}
