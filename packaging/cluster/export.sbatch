#!/usr/bin/env bash
# Exports a checkpoint with one task on each of several nodes, so that their disk links add up.
#   sbatch export.sbatch CHECKPOINT OUT [more options of shardlens-cli export]
# Both paths must be on a shared file system. If a task dies, submit it again: only the missing shards are written.
#SBATCH --job-name=shardlens-export
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=4
#SBATCH --mem=1G
#SBATCH --time=01:00:00
set -euo pipefail

srun "${SHARDLENS_CLI:-shardlens-cli}" export --distributed --dtype bf16 --threads 16 "$@"
