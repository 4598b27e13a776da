#!/bin/sh
# Inside a guest only: runs each line that tests/e2e/remote.py sends, and marks its output's end.
[ "$(hostname)" = guest ] || exit 1
mkdir -p /usr/lib/debug # for tests to hide
exec </dev/ttyS1

# usage: start FILES. Runs FILES.sh in a session of its own, and prints its pid.
# A shell's `&` would leave it with SIGINT ignored.
start() {
    mkfifo "$1.in" "$1.pid"
    start-stop-daemon -S -b -n none -a /bin/sh -- -c \
        "setsid sh $1.sh <>$1.in >$1.out 2>$1.err; echo \$? >$1.ended; mv $1.ended $1.status"
    cat "$1.pid"
}

status=0
while printf '\n-- end of answer: %s\n' $status && read -r line; do
    eval "$line"
    status=$?
done
