# Bash completion for droverctl, which knows its own commands, options, jobs and queues.
# shellcheck shell=bash

_droverctl() {
	mapfile -t COMPREPLY < <("${1/#\~/$HOME}" complete -- "${COMP_LINE:0:COMP_POINT}" "$2" 2>/dev/null)
}

complete -o default -F _droverctl droverctl
