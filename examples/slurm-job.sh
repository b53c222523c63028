#!/bin/bash
# A batch job that outlasts lost nodes and its own time limit: sbatch slurm-job.sh PROGRAM [ARG...]
#SBATCH --nodes=5
#SBATCH --ntasks-per-node=32
#SBATCH --time=24:00:00
#SBATCH --no-kill
#SBATCH --requeue
#SBATCH --open-mode=append

# All nodes but one get workers. The last is a spare node.
workers=$((SLURM_NTASKS_PER_NODE * (SLURM_JOB_NUM_NODES - 1)))

# With exec, signals for the batch script reach ftrun.
exec ftrun -n "$workers" --durable "$PWD/checkpoints" --halt-before 10m --requeue -- "$@"
