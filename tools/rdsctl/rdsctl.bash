# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Bash completion for rdsctl.

# The addresses in column $1 of the sessions.
_rdsctl_addresses()
{
	rdsctl session show 2>/dev/null | awk -v column="$1" 'NR > 1 { print $column }'
}

# _rdsctl_words OBJECT VERB PREVIOUS: what may come next.
_rdsctl_words()
{
	case $3 in
	-[ciWQdmstaAnp] | tos | port | pid | uid | gid) return ;;
	local | -I) _rdsctl_addresses 1 && return ;;
	state) echo idle waiting connecting syncing up closing local && return ;;
	esac

	echo --json --help
	case $1/$2 in
	/) echo --version && rdsctl --help | awk '/^  [a-z]/ { print $1 }' ;;
	session/) echo show reset close ;;
	session/show) echo --stats local tos state && _rdsctl_addresses 2 ;;
	session/reset) echo local tos && _rdsctl_addresses 2 ;;
	session/close) echo local tos force && _rdsctl_addresses 2 ;;
	socket/) echo show ;;
	socket/show) echo port pid uid stalled ;;
	stats/*) echo -i -c && rdsctl stats 2>/dev/null | awk '{ print $1 }' ;;
	monitor/*) echo -c && _rdsctl_addresses 2 ;;
	ping/*) echo -c -i -W -I -Q && _rdsctl_addresses 2 ;;
	allow/) echo show add del ;;
	allow/del) rdsctl allow show 2>/dev/null ;;
	bench/) echo rtt stream serve ;;
	bench/rtt) echo -d -b -x -s -t -c -I -a -A -n -p -W && _rdsctl_addresses 2 ;;
	bench/stream) echo -m -s -t -c -I -a -A -n -p -W && _rdsctl_addresses 2 ;;
	bench/serve) echo -A -p && _rdsctl_addresses 1 ;;
	doctor/) echo -W gid && _rdsctl_addresses 2 ;;
	doctor/gid) echo port ;;
	doctor/*) echo local ;;
	esac
}

_rdsctl()
{
	local word words=()

	for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
		[[ $word == -* ]] || words+=("$word")
	done
	mapfile -t COMPREPLY < <(compgen -W "$(_rdsctl_words "${words[0]-}" "${words[1]-}" "$3")" \
		-- "$2")
}

complete -F _rdsctl rdsctl
