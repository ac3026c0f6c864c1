#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What "make -C selftests install" gives runs under the kernel's run_kselftest.sh, while neither
# guest can reach the checkout. selftests/vm/run installs it when it is given --kselftest.
# INSTALLED_TESTS="test_stall test_doctor.sh" runs other tests from there.
# shellcheck disable=SC2317 # run_cases calls the cases
# shellcheck source=selftests/faults.sh
. "$(dirname "$0")/faults.sh"

top=$(realpath "$(dirname "$0")/..")
tree=/run/vm/kselftest
# Between them, these use the peer, rdsctl on both nodes, and files from data/.
: "${INSTALLED_TESTS:=test_abi_32 test_allow test_bench.sh test_python.sh}"

find_tree() {
	only_in_guests
	[[ -e $tree ]] || fail "the tests are not installed: give selftests/vm/run --kselftest"
}

# The guests' own commands and modules lie in the checkout too, so they get another way in.
hide_checkout() {
	local commands=$TMPDIR/guest-commands

	both "mkdir $commands && cp $top/build/bin/on $top/selftests/vm/guest/guest-* $commands"
	defer both rm -r "$commands"
	defer both ln -sfn "$(readlink /run/modules)" /run/modules
	both ln -sfn /run/vm/modules /run/modules
	peer mount -t tmpfs hidden "$top"
	defer peer umount "$top"
	mount -t tmpfs hidden "$top"
	defer umount "$top"

	# A working directory would still lead under the mount.
	cd /
	hidden=(env -u RDSIB_OUT "PATH=$commands:$PATH"
		"RDSIB_RSH=$RDSIB_RSH cd /; PATH=$commands:\$PATH;")
	expect_equal "$(ls -A "$top")" ""
	expect_equal "$("${hidden[@]}" sh -c "\$RDSIB_RSH ls -A $top </dev/null")" ""
}

every_test_is_listed() {
	local wanted

	find_tree
	wanted=$(cd "$top" && printf 'rdsib:%s\n' build/bin/test_* selftests/test_*.sh |
		sed -E 's|:.*/|:|; /:test_(release|kselftest)\.sh$/d' | sort)
	expect_equal "$("$tree/run_kselftest.sh" --list | sort)" "$wanted"
	expect_equal "$(find "$tree" -type l)" ""
}

# run_kselftest.sh exits with 0 whatever the results are, so its output decides.
runs_without_the_checkout() {
	local names options=(--override-timeout $((300 * RDSIB_TIME_SCALE))) name

	find_tree
	read -ra names <<<"$INSTALLED_TESTS"
	for name in "${names[@]}"; do
		options+=(--test "rdsib:$name")
	done
	hide_checkout
	expect_status 0 "${hidden[@]}" "$tree/run_kselftest.sh" "${options[@]}"
	[[ $output != *@('not ok '|'# SKIP')* ]] || fail "$output"
	expect_equal "$(grep -c '^ok .* selftests: rdsib: ' <<<"$output")" "${#names[@]}"
	diag "$(grep -c '^# ok ' <<<"$output") cases passed"
}

run_cases every_test_is_listed runs_without_the_checkout
