#!/bin/bash
# One share of the samples for each task of a Slurm array. In the config's folder:
#   reelmill plan && reelmill weights --all    # once, so that no task hashes the videos or downloads
#   sbatch docker/array.sbatch                 # add --gpus=1 for GPUs, and a stage's name to run only that
# To finish after a failure, submit the whole array again.
#SBATCH --job-name=reelmill
#SBATCH --array=0-99
#SBATCH --cpus-per-task=16
#SBATCH --mem-per-cpu=2500M
#SBATCH --time=24:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

# With exec, Slurm's SIGTERM reaches reelmill, which then stops its workers.
exec reelmill run --shard "$((SLURM_ARRAY_TASK_ID - SLURM_ARRAY_TASK_MIN))/$SLURM_ARRAY_TASK_COUNT" "$@"
