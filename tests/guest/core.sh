#!/bin/sh
# usage: core.sh, inside a guest only, since it traces every process.
# Each case leaves a report, which tests/e2e/test_kernels.py judges.
[ "$(hostname)" = guest ] || exit 1
exec 2>&1
set -x

# A case that goes wrong must not keep the others from running.
patiently() {
    deadline=$(($(date +%s) + 60))
    until "$@"; do
        [ "$(date +%s)" -le "$deadline" ] || { echo "$*" >>gave-up.txt && return; }
        sleep 0.2
    done
}

# Only "no finding yet" is waited out. The first alarm is the report that gets judged.
finds_a_hang() {
    lockbpf --once --stall 1h "$@" >/dev/null
    status=$?
    [ $status = 0 ] || [ $status = 3 ] || echo "status $status from $*" >>gave-up.txt
    [ $status != 0 ]
}

agent_shows() {
    wget -qO metrics.txt http://127.0.0.1:9464/metrics && grep -q "$1" metrics.txt
}

# Runs the rest as another user, in a container of the given cgroup, whose files the host lacks.
contained() {
    mkdir -p "/sys/fs/cgroup/$1"
    echo 0 >"/sys/fs/cgroup/$1/cgroup.procs"
    exec unshare -p -f -m --mount-proc sh -c "
        mount -t tmpfs none /tmp && cp /bin/$2 /tmp &&
        /opt/setpriv --reuid 1000 --regid 1000 --clear-groups /tmp/$2; :"
}

: >gave-up.txt
uname -r >release.txt
lockbpf doctor >doctor.txt
echo $? >doctor.status
lockbpf --source sched -- true >sched.txt 2>&1
echo $? >sched.status

mutex_ab_ba &
patiently finds_a_hang -p $! -o late.json
kill $!

lockbpf -d 60 --exit-on-deadlock -o live.json -- mutex_ab_ba >/dev/null
lockbpf -d 60 -o contention.json -- convoy 2 >/dev/null
lockbpf -d 60 --deep --exit-on-deadlock -o deep.json -- mutex_ab_ba >/dev/null

# One hang from before the agent came, and one after. It has only the unit's capabilities.
(contained docker/"$CONTAINER" mutex_ab_ba) &
patiently finds_a_hang --all -o all-once.json
mount -t tracefs none /sys/kernel/tracing
/opt/setpriv --bounding-set "-all,$CAPABILITIES" lockbpf agent --all >agent.log &
agent=$!
patiently agent_shows 'findings_active{kind="deadlock",.*container_id.* 1$'
mutex_ab_ba &
patiently agent_shows 'findings_active{kind="deadlock",command="main"} 1$'
kill $!
patiently agent_shows 'findings_active{kind="deadlock",command="main"} 0$'
(contained brief.service brief)
patiently agent_shows 'lock_wait_seconds_count{command="brief",unit="brief.service"}'
wget -qO all.json http://127.0.0.1:9464/report
kill $agent
wait $agent
