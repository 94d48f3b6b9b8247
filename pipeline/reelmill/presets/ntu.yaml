# NTU RGB+D from RGB and estimated pose, in the manner of RGBPose-Conv3D.
# Relative paths start at this file's folder.

# The folder of nturgbd_rgb_s001.zip and the rest, packed or unpacked.
videos: data/rgb
store: features
# The class and the split come from each file's name. Also ntu60_xview, ntu120_xsub and ntu120_xset.
# Papers leave out the samples that the authors list as having no skeleton. To do so, add their list:
# labels: [ntu60_xsub, data/NTU_RGBD_samples_with_missing_skeletons.txt]
labels: ntu60_xsub

stages:
  frames: {op: decode, short_side: 256, store: false}
  rgb_i3d: {op: i3d, input: frames, weights: i3d.rgb_kinetics400, window: 16, stride: 8}

  # People are small in these scenes, so pose gets larger frames. `reelmill export pyskl DIR` hands it to PYSKL.
  large_frames: {op: decode, short_side: 540, store: false}
  people: {op: people, input: large_frames, detector: yolox_nano.coco, max_people: 2, detect_every: 5}
  # PYSKL's own keypoints come from `op: hrnet` with `weights: hrnet_w32.coco`, which takes several times as long.
  pose: {op: onnx_pose, input: large_frames, boxes: people, weights: rtmpose_m.body7}
  heatmaps: {op: heatmaps, input: pose, size: 56, store: false}

  # The Kinect's own 3D skeletons, joined by name.
  # skeleton: {op: ntu_skeleton, path: data/skeletons}

experiments:
  best: {task: classify, inputs: [rgb_i3d, heatmaps], fusion: auto}
  # Late and early fusion, to compare.
  late: {task: classify, inputs: [rgb_i3d, heatmaps], fusion: product}
  early: {task: classify, inputs: [rgb_i3d, heatmaps], fusion: lateral}
