# shellcheck shell=bash
# The job launcher, unless --cmd names another; see docs/running.md. Any with Kaldi's calling convention fits:
#   export cmd="run_slurm.py --mem 4G --sbatch='-p short --time=4:00:00'"
#   export cmd="/path/to/kaldi/egs/wsj/s5/utils/queue.pl --mem 4G"
export cmd="run_local.py"
