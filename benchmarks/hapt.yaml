# Localisation in HAPT's phone-sensor recordings (Reyes-Ortiz et al., Neurocomputing 2015), on its standard split.
store: features

stages:
  imu: {op: arrays, path: data/hapt/imu.npz, rate: 50}
  # Most classes are in every whole recording, so video-level labels are of pieces of 40 seconds.
  pieces: {op: arrays, path: data/hapt_clips/imu.npz, rate: 50}

experiments:
  hapt_segments: &whole {task: localize, inputs: [imu], labels: data/hapt/labels.csv, supervision: segments, seeds: 3}
  hapt_points: {<<: *whole, supervision: points}
  hapt_auto: &pieces {task: localize, inputs: [pieces], labels: data/hapt_clips/labels.csv, seeds: 3}
  hapt_rpn: {<<: *pieces, model: rpn}
  hapt_mil: {<<: *pieces, model: mil}
