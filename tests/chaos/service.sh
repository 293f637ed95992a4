#!/bin/sh
# usage: service.sh RECORDS HOST
# Every service of the chaos run.  As in job.sh, a flock that it cannot get is an overlap: with an
# earlier run of this instance, or with the process that that run detached.  It asks for a
# shared lock first, so as not to mistake the look that services.py takes for an overlap.
records=$1 me="$2 $DROVER_SERVICE $DROVER_INSTANCE"

exec 9>>"$records/service.$2.$DROVER_SERVICE.$DROVER_INSTANCE"
{ flock -s -n 9 && flock 9; } || echo "$me overlapped" >>"$records/services"
echo "$me start" >>"$records/services"
(setsid sleep 7200 &)
exec sleep 7200
