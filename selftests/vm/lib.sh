# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034
# Shared by the scripts that run on the host.

top=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
vm=$top/selftests/vm
cache=${XDG_CACHE_HOME:-$HOME/.cache}/rdsib
PATH=$PATH:/usr/sbin:/sbin

say() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
	say "$*"
	exit 1
}

# lock FD FILE WHAT: hold FILE until FD is closed, and say so if that means waiting.
lock() {
	mkdir -p "$(dirname "$2")"
	eval "exec $1>>\"\$2\""
	flock -n "$1" && return
	say "waiting for $3"
	flock "$1"
}

# cached DIR COMMAND...: fill DIR by running COMMAND in it, once for all checkouts.
cached() (
	dir=$1
	shift
	[[ -e $dir/complete ]] && return
	lock 8 "$dir.lock" "another process to prepare $dir"
	[[ -e $dir/complete ]] && return
	rm -rf "$dir"
	mkdir "$dir"
	cd "$dir" || exit
	"$@" >&2
	touch complete
)

unpack() {
	say "downloading $*"
	apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$@"
	unpack_downloads
}

unpack_downloads() {
	local deb

	for deb in *.deb; do
		dpkg-deb -x "$deb" .
		rm "$deb"
	done
}

fetch_source() {
	unpack linux-source-6.12
	apt-cache show --no-all-versions linux-source-6.12 | grep '^Version:' >version
}

module_sources() (
	cd "$top" && find Kbuild net include -type f \
		\( -name '*.[ch]' -o -name Kbuild -o -name Makefile \) ! -name '*.mod.c'
)

# mirror_module DIR: Kbuild writes beside the sources, so each build has links to them.
mirror_module() {
	mkdir -p "$1"
	find "$1" -xtype l -delete
	module_sources | while read -r source; do
		link=$1/$source
		[[ -L $link ]] || { mkdir -p "${link%/*}" && ln -s "$top/$source" "$link"; }
	done
}
