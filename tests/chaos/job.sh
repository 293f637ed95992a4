#!/bin/sh
# usage: job.sh RECORDS LOCK SLOTS WORK SECONDS
# Every job of the chaos run that is a process.  It is its own witness: the kernel holds its flocks
# for as long as any of its processes lives, so a flock that it cannot get is an overlap.
records=$1 lock=$2 slots=$3 work=$4 seconds=$5
me="$DROVER_JOB_ID $DROVER_ATTEMPT"

note() {
	echo "$me $1" >>"$records/journal"
}

# A wait's status is 125 if Drover failed, and otherwise its answer.
answered() {
	[ "$1" != 125 ] || exit 1
}

flow() {
	printf '{"name": "noop", "max_stalled": 1000, "params": %s}\n' 1 2 2 |
		droverctl submit --child all --batch - >/dev/null || exit
	children=$(droverctl join all)
	answered $?
	note "joined=$(echo "$children" | sed 's/.*"id": *\([0-9]*\).*/\1/' | paste -sd,)"
	droverctl sleep nap 500ms || exit
	note slept
	value=$(droverctl await maybe --timeout 300ms)
	answered $?
	note "maybe=$value"
	value=$(droverctl await sure) || exit
	note "sure=$value"
}

exec 7>>"$records/job.$DROVER_JOB_ID"
flock -n 7 || note overlapped-itself
if [ -n "$lock" ]; then
	exec 8>>"$records/lock.$lock"
	flock -n 8 || note overlapped-a-holder
fi
if [ -n "$slots" ]; then
	exec 9>>"$records/slot.1"
	flock -n 9 || { exec 9>>"$records/slot.2" && flock -n 9; } || note overlapped-two-others
fi
note start
echo "$me"

case $work in
scatter) (setsid sh -c 'trap "" TERM; exec sleep 3600' &) ;;
flaky) [ "$DROVER_ATTEMPT" -gt 1 ] || exit 1 ;;
fail) exit 1 ;;
flow) flow ;;
gate)
	droverctl step first -- sh -c "echo $me in-step >>'$records/journal'" || exit
	note past-step
	droverctl gate second || exit
	note past-gate
	;;
esac
sleep "$seconds"
note end
