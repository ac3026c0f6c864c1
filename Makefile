# SPDX-License-Identifier: GPL-2.0
# "make help" lists the targets. The kernel's build system reads Kbuild instead.

KDIR ?= /lib/modules/$(shell uname -r)/build
KERNELS ?= 6.1 6.12
O := $(CURDIR)/build
PROGRAM_DIRS := $(dir $(wildcard tools/*/Makefile selftests/Makefile))
MAKEFLAGS += --no-print-directory

all: module tools ## the module for the running kernel (or KDIR=), and the programs

module: ## the module alone; with KERNEL=6.1, 6.12 or debug, for that guest kernel
	+@tools/dev/build-module $(if $(KERNEL),$(KERNEL),host "$(KDIR)")

tools: $(PROGRAM_DIRS) ## rdsctl, the examples and the selftests, into build/bin

rdsctl: tools/rdsctl/

vm-tools: selftests/vm/

$(PROGRAM_DIRS) selftests/vm/:
	@$(MAKE) -C $@ O=$(O)

install: module rdsctl ## the module, rdsctl and the manual; honours DESTDIR and PREFIX
	@tools/packaging/install module tools

uninstall: ## remove what install put there
	@tools/packaging/install --remove module tools

deb: ## rdsib-dkms and rdsib-tools, into build/deb
	@tools/packaging/build-debs

deps: ## install the Debian packages that the targets below need
	@tools/dev/deps

demo: ## boot two guests and show rdsib at work
	@selftests/vm/run $(if $(KERNEL),-k $(KERNEL)) tools/dev/demo

shell: ## a prompt in guest 1, on KERNEL=
	@selftests/vm/shell $(if $(KERNEL),-k $(KERNEL))

test: deps ## the unit tests, then the selftests on KERNELS="6.1 6.12"; TESTS= picks some
	@tools/dev/test "$(if $(TESTS),,unit) $(KERNELS)" $(TESTS)

test-debug: deps ## the selftests on the debug kernel, then a search for leaks
	@tools/dev/test debug $(TESTS)

test-newest: deps ## the selftests on Debian's newest kernel; needs root or sudo
	@tools/dev/test newest $(TESTS)

test-install: deps ## make install, lintian, DKMS, and the packages in a guest
	@selftests/install/run

cross: deps ## compile for arm64 and for big-endian s390x; needs root or sudo
	@tools/dev/cross

docs: deps ## the manual as HTML, into build/docs
	@tools/dev/docs

bench: deps ## compare with Linux's RDS, verbs and TCP; BENCH=--help lists the choices
	@tools/bench/bench $(if $(KERNEL),-k $(KERNEL)) $(BENCH)

soak: SOAK_MINUTES ?= 30
soak: deps ## random faults on the debug kernel for SOAK_MINUTES=30; SOAK_SEED= repeats a run
	@selftests/vm/run -k debug -c 2 -t $$((60 * $(SOAK_MINUTES) + 900)) \
		"selftests/soak.sh $(SOAK_MINUTES) $(SOAK_SEED) && guest-leaks"

bench-faults: deps ## how long recovery from each fault takes, on KERNEL=, over ROUNDS=3 boots
	@tools/dev/bench-faults $(or $(KERNEL),6.12) $(ROUNDS)

lint: deps ## checkpatch, sparse, layering, the netlink spec, cppcheck, shellcheck and docs
	@tools/dev/lint

clean: ## remove build/; the guest kernels stay in ~/.cache/rdsib
	rm -rf $(O)

help: ## this list
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-13s %s\n", $$1, $$2 }' Makefile

.PHONY: all module tools vm-tools deps demo shell test test-debug bench lint clean help
.PHONY: rdsctl install uninstall deb test-newest test-install cross docs
.PHONY: soak bench-faults
.PHONY: $(PROGRAM_DIRS) selftests/vm/
