#!/bin/sh
# usage: preempted.sh RUNS SECONDS, inside a guest only, since it runs a real-time thread.
# Each run leaves a report, which tests/e2e/test_kernels.py judges.
[ "$(hostname)" = guest ] || exit 1

trace() {
    name=$1
    shift
    lockbpf -o "$name.json" "$@" >"$name.txt" 2>&1
    echo $? >"$name.status"
}

uname -r >release.txt
uname -v >build.txt
for run in $(seq 0 $(($1 - 1))); do
    trace "cuda-$run" -- preempted cuda "$2"
    trace "locks-$run" --deep -- preempted locks "$2"
done
