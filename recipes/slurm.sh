#!/usr/bin/env bash
# Runs the suites as a Slurm job array, waits, and joins the results. Its exit code is that of the whole run.
#
#   SBATCH_GPUS=1 slurm.sh 8 scripts --require-gpu
#
# The first argument is the number of shards, and the others go to `vyre-script run`. Slurm's own SBATCH_*
# variables choose the partition, the GPUs and the time. Start it in a folder that the nodes share.
set -euo pipefail

if [[ -n ${VYRE_SCRIPT_RESULTS:-} ]]; then
    # This is one task of the array.
    exec vyre-script run --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT" --run-id "$SLURM_ARRAY_JOB_ID" \
        --json "$VYRE_SCRIPT_RESULTS/$SLURM_ARRAY_TASK_ID.json" "$@"
fi

shards=${1:?give the number of shards}
shift
results=$(mktemp --directory results-XXXXXX)

# The verdict is `merge`'s, which also fails if a task has died or never started.
VYRE_SCRIPT_RESULTS=$results sbatch --wait --export=ALL --job-name=vyre-script --array="1-$shards" \
    --output="$results/%a.log" "$0" "$@" || true
echo "Logs and reports are in $results"
vyre-script merge "$results"/*.json --junit "$results/junit.xml" --html "$results/report.html"
