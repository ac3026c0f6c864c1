#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The strict adapter imitates each driver of rdma/profile.c on both nodes. A request that the
# driver would refuse is a kernel warning, which fails the run.
# shellcheck disable=SC2317 # run_cases calls the cases
# shellcheck source=selftests/faults.sh
. "$(dirname "$0")/../faults.sh"

imitate() {
	only_in_guests
	stamp_log
	both "rmmod rdsib && guest-load imitate=$1"
	mark here peer
}

# works_on DRIVER keys|frames lends|copies: how long operations and zero-copy messages move.
works_on() {
	local by_rdma lent

	imitate "$1"
	stream_crosses_resets here
	mark here
	borrow remote unaligned
	borrow zerocopy completion_frees_the_buffer
	by_rdma=$(($(rise here tx_operations) - $(rise here tx_operations_framed)))
	lent=$(rise here tx_bytes_lent)
	expect_equal "$( ((by_rdma)) && echo keys || echo frames)" "$2"
	expect_equal "$( ((lent)) && echo lends || echo copies)" "$3"
}

unfit_adapter_is_named() {
	imitate unfit
	expect_match "$(new_log)" 'rdsib: cannot use rxe1: a send takes fewer than 3 SGEs'
	expect_status 1 rdsctl ping -c 1 "$RDSIB_PEER"
}

[[ -z ${RDSIB_GUEST-} ]] || trap "both 'rmmod rdsib; guest-load'" EXIT
run_cases "works_on "{mlx5,mlx4,irdma,hfi1}" keys lends" \
	"works_on "{bnxt_re,i40iw,ocrdma}" keys copies" \
	"works_on "{hns,swiotlb}" frames lends" unfit_adapter_is_named
