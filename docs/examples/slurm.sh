#!/bin/bash
# A Slurm job with the server and the evaluator on the first node, and an optimizer rank and a self-play worker on
# every node. Submit it with `sbatch slurm.sh`, and submit it again to resume.
#SBATCH --job-name=spar --nodes=2 --gpus-per-node=1 --cpus-per-task=16 --time=8:00:00 --signal=B:TERM@600
set -euo pipefail

first=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)
SPAR_TOKEN=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')
# This script runs on the first node, where the node's own name may resolve to loopback, so use its address.
MASTER_ADDR=$(hostname -I | cut -d' ' -f1)
export MASTER_ADDR SPAR_TOKEN SPAR_SERVER=http://$first:7727 SPAR_GPU_MEMORY=0.45
export MASTER_PORT=29500 WORLD_SIZE=$SLURM_JOB_NUM_NODES
on_each_node() { srun --overlap --ntasks-per-node=1 --cpus-per-task="$SLURM_CPUS_PER_TASK" "$@"; }

# SQLite needs a local disk, so the run is restored to one, and backed up every hour and at the end.
kept=$HOME/spar-run
run=${TMPDIR:-/tmp}/spar-$SLURM_JOB_ID
if [ -d "$kept" ]; then spar restore "$kept" --run "$run"; fi
keep() {
    local copy=$kept.$SLURM_JOB_ID.$SECONDS
    spar backup --run "$run" -o "$copy" && ln -sfn "$copy" "$kept"
}
while sleep 1h; do keep || true; done &

on_each_node spar-selfplay --threads 12 &
# shellcheck disable=SC2016
until on_each_node --kill-on-bad-exit sh -c 'RANK=$SLURM_PROCID exec spar-optimizer --device cuda'; do sleep 5; done &
spar-evaluator &
spar-server --run "$run" --listen 0.0.0.0:7727 --device cuda --time 7h30m &
server=$!
trap 'kill "$server"' TERM
# A signal interrupts the first wait. The second lets the server finish.
wait "$server" || wait "$server" || true
keep
