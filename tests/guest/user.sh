#!/bin/sh
# usage: user.sh, inside a guest: what an ordinary user gets from lockbpf on a kernel that is too
# old for its BPF programs. tests/e2e/test_packaging.py judges the files that it leaves.
[ "$(hostname)" = guest ] || exit 1
as_user="/opt/setpriv --reuid 1000 --regid 1000 --clear-groups"
chmod 777 .
uname -r >release.txt
lockbpf doctor >root-doctor.txt
$as_user lockbpf doctor >doctor.txt

$as_user lockbpf --timeout 60 --exit-on-deadlock -o command.json -- mutex_ab_ba >/dev/null
echo $? >command.status

$as_user mutex_ab_ba &
until [ "$(cat /proc/$!/comm)" = main ]; do sleep 0.1; done
# Only "no finding yet" is waited out.
while $as_user lockbpf --once --stall 1h -p $! -o once.json >/dev/null; do :; done
lockbpf --once -p $! -o root.json >/dev/null
$as_user lockbpf --once --all -o all.json >/dev/null
# These waits last, so a look catches them however slow the guest is.
$as_user lockbpf -d 2 -p $! -o contention.json >/dev/null
kill $!
