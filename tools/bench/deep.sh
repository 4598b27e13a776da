#!/bin/sh
# usage: deep.sh ROUNDS, inside a guest only, since it floods the kernel with single-stepped uprobes.
# For each tracer it leaves a file with the nanoseconds of a lock and unlock, a line for each round.
[ "$(hostname)" = guest ] || exit 1
rounds=$1
mkfifo /tmp/requests

# usage: measure NAME [TRACER...]. The tracer gets the pid, and says when it is ready.
measure() {
    name=$1
    shift
    handoff uncontended </tmp/requests >"$name" &
    subject=$!
    exec 3>/tmp/requests
    if [ $# -gt 0 ]; then
        "$@" $subject >"/tmp/$name.log" 2>&1 3>&- &
        tracer=$!
        until grep -qs 'attached\|watching' "/tmp/$name.log"; do
            kill -0 $tracer || exit 1
            sleep 0.2
        done
    fi
    yes '' | head -n "$rounds" >&3
    exec 3>&-
    wait $subject
    [ $# = 0 ] || kill "$tracer" 2>/dev/null
    wait
}

measure untraced
measure stepped floor
measure deep lockbpf --deep -p
