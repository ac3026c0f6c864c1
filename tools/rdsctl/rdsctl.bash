# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Bash completion for rdsctl.

# The addresses in column $1 of the sessions.
_rdsctl_addresses()
{
	rdsctl session show 2>/dev/null | awk -v column="$1" 'NR > 1 { print $column }' |
		_rdsctl_plain
}

# The groups, or with 2 the members, without their ports: bash splits a word at a colon.
_rdsctl_groups()
{
	rdsctl group show 2>/dev/null |
		awk -v column="$1" 'NR > 1 { gsub(/^\[|\]?:[0-9]+$/, "", $column); print $column }' |
		sort -u | _rdsctl_plain
}

_rdsctl_interfaces()
{
	(cd /sys/class/net && printf '%s\n' *) | _rdsctl_plain
}

# compgen expands its words as the shell would, and an interface may have any name.
_rdsctl_plain()
{
	grep -x '[[:alnum:]_.:%-]*' || true
}

# _rdsctl_expand WORD CHOICE...: the one choice that WORD begins, or else WORD.
_rdsctl_expand()
{
	local choice found=()

	for choice in "${@:2}"; do
		[[ $1 && $choice == "$1"* ]] && found+=("$choice")
	done
	((${#found[@]} == 1)) && echo "${found[0]}" || echo "$1"
}

_rdsctl_commands()
{
	rdsctl --help | awk '/^  [a-z]/ && !seen[$1]++ { print $1 }'
}

_rdsctl_verbs()
{
	case $1 in
	session) echo show list reset close ;;
	socket | group) echo show list ;;
	allow) echo show list add del flush ;;
	bench) echo rtt stream block serve flood meter ;;
	esac
}

# _rdsctl_words OBJECT VERB PREVIOUS: what may come next.
_rdsctl_words()
{
	case $1/$3 in
	stats/-d | session/-s | list/-s) ;;
	*/-[ciWQdmstaAnp] | */tos | */port | */pid | */uid | */gid) return ;;
	*/local | */-I) _rdsctl_addresses 1 && _rdsctl_interfaces && return ;;
	group/member) _rdsctl_groups 2 && return ;;
	*/state) echo idle waiting connecting syncing up closing local down && return ;;
	esac

	echo --json --help
	[[ $2 ]] || _rdsctl_verbs "$1"
	case $1/$2 in
	/) echo --version && _rdsctl_commands ;;
	help/) _rdsctl_commands ;;
	session/show | session/list | list/*) echo --stats local tos state && _rdsctl_addresses 2 ;;
	session/reset) echo local tos && _rdsctl_addresses 2 ;;
	session/close) echo local tos force && _rdsctl_addresses 2 ;;
	socket/show | socket/list) echo port pid uid stalled ;;
	group/show | group/list) echo member && _rdsctl_groups 1 ;;
	stats/*) echo -i -c --describe && rdsctl stats 2>/dev/null | awk '{ print $1 }' ;;
	metrics/) echo node ;;
	monitor/*) echo -c && _rdsctl_addresses 2 && _rdsctl_groups 1 ;;
	ping/*) echo -c -i -W -I -Q && _rdsctl_addresses 2 ;;
	allow/del) rdsctl allow show 2>/dev/null ;;
	bench/rtt) echo -d -b -r -x -s -t -c -I -a -A -n -p -W && _rdsctl_addresses 2 ;;
	bench/stream) echo -m -z -s -t -c -I -a -A -n -p -W && _rdsctl_addresses 2 ;;
	bench/block) echo -w -d -s -t -c -I -a -A -n -p -W && _rdsctl_addresses 2 ;;
	bench/serve) echo -A -p && _rdsctl_addresses 1 ;;
	bench/flood) echo -s -t -I -a -p -W && _rdsctl_addresses 2 ;;
	bench/meter) echo -n -i -t -p -W && _rdsctl_addresses 1 ;;
	doctor/) echo -W -i gid && _rdsctl_addresses 2 ;;
	doctor/gid) echo port ;;
	doctor/*) echo local ;;
	esac
}

_rdsctl()
{
	local word words=() object verb

	for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
		[[ $word == -* ]] || words+=("$word")
	done
	# shellcheck disable=SC2046 # lists of words
	{
		object=$(_rdsctl_expand "${words[0]-}" $(_rdsctl_commands))
		verb=$(_rdsctl_expand "${words[1]-}" $(_rdsctl_verbs "$object"))
	}
	mapfile -t COMPREPLY < <(compgen -W "$(_rdsctl_words "$object" "$verb" "$3")" -- "$2")
}

complete -F _rdsctl rdsctl
