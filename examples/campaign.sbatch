#!/bin/bash
# A campaign as a Slurm job array, a shard in each task:
#
#   sbatch --array=0-15 examples/campaign.sbatch SPEC.json DIR [OPTION...]
#   consan-emu ledger DIR/shard-*
#
# A task that is killed or requeued goes on where it stopped. To run only some tasks again, tell them how many there
# were: SHARDS=16 sbatch --array=3,7 ... CONSAN_EMU names the tool, which must be the same build on every node.
#SBATCH --job-name=consan-campaign
#SBATCH --requeue
set -euo pipefail

if (($# < 2)) || [[ -z ${SLURM_ARRAY_TASK_ID-} ]]; then
  echo "usage: sbatch --array=0-N campaign.sbatch SPEC.json DIR [OPTION...]" >&2
  exit 2
fi
spec=$1 folder=$2
shift 2
exec "${CONSAN_EMU:-consan-emu}" campaign "$spec" -o "$folder/shard-$SLURM_ARRAY_TASK_ID" \
  --shard "$SLURM_ARRAY_TASK_ID/${SHARDS:-$SLURM_ARRAY_TASK_COUNT}" --threads "${SLURM_CPUS_PER_TASK:-1}" "$@"
