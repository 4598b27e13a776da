#!/bin/sh
# usage: old_cgroups.sh CGROUP, inside a guest only, since it traces every process and then locks
# the kernel down. tests/e2e/test_old_hosts.py judges the files that it leaves.
[ "$(hostname)" = guest ] || exit 1
umount /sys/fs/cgroup
mount -t cgroup -o pids none /sys/fs/cgroup
mkdir -p "/sys/fs/cgroup/$1"

lockbpf agent --all >agent.log &
agent=$!
until wget -qO /dev/null http://127.0.0.1:9464/healthz 2>/dev/null; do sleep 0.2; done
(echo 0 >"/sys/fs/cgroup/$1/cgroup.procs" && exec mutex_ab_ba) &
until wget -qO metrics.txt http://127.0.0.1:9464/metrics &&
    grep -q 'findings_active{kind="deadlock".* 1$' metrics.txt; do sleep 0.2; done
kill $agent
wait $agent

mount -t securityfs none /sys/kernel/security
echo confidentiality >/sys/kernel/security/lockdown
! lockbpf --source futex -- true 2>lockdown.txt
