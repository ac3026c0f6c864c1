# SPDX-License-Identifier: GPL-2.0
# "make help" lists the targets. The kernel's build system reads Kbuild instead.

KDIR ?= /lib/modules/$(shell uname -r)/build
KERNELS ?= $(if $(filter siw,$(PROVIDER)),,6.1) 6.12
O := $(CURDIR)/build
PROGRAM_DIRS := $(dir $(wildcard tools/*/Makefile selftests/Makefile))
MAKEFLAGS += --no-print-directory
# It takes groups of tools/dev/packages. selftests/vm/run asks for those of the guests.
DEPS := tools/dev/deps

all: module tools ## the module for the running kernel (or KDIR=), and the programs

module: ## the module alone; with KERNEL=6.12, debug or the like, for that guest kernel
	+@tools/dev/build-module $(if $(KERNEL),$(KERNEL),host "$(KDIR)")

releases:
	@tools/dev/build-releases $(KERNEL)

tools: $(PROGRAM_DIRS) ## rdsctl, the examples and the selftests, into build/bin

rdsctl: tools/rdsctl/

# These need none of the packages that only the test programs need.
guest-tools: $(filter tools/%,$(PROGRAM_DIRS))
	@$(MAKE) -C selftests O=$(O) helpers

vm-tools: selftests/vm/

$(PROGRAM_DIRS) selftests/vm/:
	@$(MAKE) -C $@ O=$(O)

install: module rdsctl ## the module, rdsctl and the manual; honours DESTDIR and PREFIX
	@tools/packaging/install module tools

uninstall: ## remove what install put there
	@tools/packaging/install --remove module tools

deb: ## rdsib-dkms and rdsib-tools, into build/deb
	@tools/packaging/build-debs

rpm: ## the same two as RPM packages, into build/rpm
	@tools/packaging/build-rpms

deps: ## install all Debian packages at once; each target below installs its own
	@$(DEPS)

demo: ## boot two guests and show rdsib at work
	@echo "The demo downloads a guest kernel, and needs these Debian packages:"
	@$(DEPS) --list build kernels guests | fold -s -w 76 | sed 's/^/  /'
	@selftests/vm/run --no-tests $(if $(KERNEL),-k $(KERNEL)) tools/dev/demo

shell: ## a prompt in guest 1, on KERNEL=
	@selftests/vm/shell $(if $(KERNEL),-k $(KERNEL))

test: ## the unit tests, then the selftests on KERNELS="6.1 6.12"; takes TESTS= and PROVIDER=siw
	@$(DEPS) build tests $(if $(TESTS),,unit)
	@tools/dev/test "$(if $(TESTS),,unit) $(KERNELS)" $(TESTS)

test-debug: ## the selftests on the debug kernel, then a search for leaks
	@$(DEPS) tests
	@tools/dev/test debug $(TESTS)

test-oldest: ## the selftests on Debian 11's 5.10; needs root or sudo
	@$(DEPS) tests
	@tools/dev/test 5.10 $(TESTS)

test-rt: ## the selftests on Debian 12's PREEMPT_RT kernel
	@$(DEPS) tests
	@tools/dev/test rt $(TESTS)

test-newest: ## the selftests on Debian's newest kernel; needs root or sudo
	@$(DEPS) tests
	@tools/dev/test newest $(TESTS)

test-install: ## make install, the packages, DKMS and OFED, on the host and in guests
	@$(DEPS) build kernels guests install
	@selftests/install/run

cross: ## compile for arm64 with 64 KiB pages, and for big-endian s390x; needs root or sudo
	@$(DEPS) build kernels roots
	@tools/dev/cross

docs: ## the manual as HTML, into build/docs
	@$(DEPS) docs
	@tools/dev/docs

bench: ## compare with Linux's RDS, verbs and TCP; BENCH=--help lists the choices
	@$(DEPS) $(if $(filter model,$(BENCH)),model,bench)
	@tools/bench/bench $(if $(KERNEL),-k $(KERNEL)) $(BENCH)

soak: SOAK_MINUTES ?= 30
soak: ## random faults on the debug kernel for SOAK_MINUTES=30; SOAK_SEED= repeats a run
	@selftests/vm/run -k debug -c 2 -t $$((60 * $(SOAK_MINUTES) + 900)) \
		"selftests/soak.sh $(SOAK_MINUTES) $(SOAK_SEED) && guest-leaks"

bench-faults: ## how long recovery from each fault takes, on KERNEL=, over ROUNDS=3 boots
	@tools/dev/bench-faults $(or $(KERNEL),6.12) $(ROUNDS)

lint: ## checkpatch, sparse, layering, the netlink spec, cppcheck, shellcheck and docs
	@$(DEPS) build kernels lint docs
	@tools/dev/lint

clean: ## remove build/; the guest kernels stay in ~/.cache/rdsib
	rm -rf $(O)

help: ## this list
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-13s %s\n", $$1, $$2 }' Makefile

.PHONY: all module tools vm-tools deps demo shell test test-debug bench lint clean help
.PHONY: rdsctl install uninstall deb rpm test-oldest test-rt test-newest test-install cross docs
.PHONY: soak bench-faults guest-tools releases
.PHONY: $(PROGRAM_DIRS) selftests/vm/
