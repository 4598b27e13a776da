#!/bin/sh
# usage: yama.sh, inside a guest only, since it changes the kernel's settings.
# Each case leaves what lockbpf printed, which tests/e2e/test_without_root.py judges.
[ "$(hostname)" = guest ] || exit 1

AS_USER='/opt/setpriv --reuid 1000 --regid 1000 --clear-groups'

try() {
    name=$1
    shift
    $AS_USER lockbpf "$@" >"$name.txt" 2>&1
    echo "status $?" >>"$name.txt"
}

echo 1 >/proc/sys/kernel/yama/ptrace_scope
$AS_USER mutex_ab_ba &
until grep -q '^Threads:.3' /proc/$!/status; do sleep 0.1; done
try pid --once -p $!
try all --once --all
try command --exit-on-deadlock -- sh -c '(mutex_ab_ba &); sleep 100'

echo 2 >/proc/sys/kernel/yama/ptrace_scope
try admin --exit-on-deadlock -- mutex_ab_ba
