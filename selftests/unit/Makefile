# SPDX-License-Identifier: GPL-2.0
# The protocol layer, compiled unchanged for user space.
#   make check       unit tests, simulation and fuzzers, with sanitizers; SEEDS= and RUNS=
#   make simulate    1,000,000 seeds, optimised; FIRST=n SEEDS=1 repeats one
#   make big-endian  the unit tests on s390x. It needs Debian's qemu-user,
#                    binutils-s390x-linux-gnu, libgcc-12-dev-s390x-cross and libc6-dev-s390x-cross
O ?= $(abspath ../../build)
FIRST ?= 1
RUNS ?= 200000

OUT := $(O)/unit
PROTO := ../../net/rdsib/proto
FLAGS := -std=gnu11 -g -Wall -Wextra -Wno-missing-field-initializers -Werror -D_GNU_SOURCE
FLAGS += -Ishim -I$(PROTO)/.. -I../../include/uapi
SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all
# These sanitizers crash now and then in a PIE, on a kernel with vm.mmap_rnd_bits=32.
LINK = $(SANITIZE) -no-pie -o $@ $^
# Debian's cross gcc cannot be installed beside gcc-multilib.
S390X := clang --target=s390x-linux-gnu -O1

LAYER := $(notdir $(wildcard $(PROTO)/*.c)) shim/bitmap.c
PEER := peer.c vectors.c
UNIT := main.c $(PEER) $(wildcard cases/*.c) lib/check.c lib/util.c
SIM := $(wildcard sim/*.c)
FUZZERS := $(addprefix $(OUT)/fuzz-,control frame handshake)
vpath %.c $(PROTO) ..

# $(call objects,FLAVOUR,SOURCES) also names the protocol layer's.
objects = $(patsubst %.c,$(OUT)/$1/%.o,$2 $(LAYER))
COMPILE = $(FLAGS) -MMD -MP -c -o $@ $<

all: $(OUT)/unit $(OUT)/sim $(OUT)/corpus $(FUZZERS)

check: all
	@./check $(OUT) $(or $(SEEDS),5000) $(RUNS)

simulate: $(OUT)/sim-fast
	$< $(FIRST) $(or $(SEEDS),1000000)

big-endian: $(OUT)/unit-s390x
	qemu-s390x -L /usr/s390x-linux-gnu $<

$(OUT)/unit: $(call objects,checked,$(UNIT))
$(OUT)/sim: $(call objects,checked,$(SIM))
$(OUT)/corpus: $(call objects,checked,fuzz/corpus.c $(PEER))
$(OUT)/unit $(OUT)/sim $(OUT)/corpus:
	$(CC) $(LINK)

$(OUT)/sim-fast: $(call objects,fast,$(SIM))
	$(CC) -O2 -flto -o $@ $^

$(OUT)/unit-s390x: $(call objects,s390x,$(UNIT))
	$(S390X) -o $@ $^

$(FUZZERS): $(OUT)/fuzz-%: $(OUT)/fuzzed/fuzz/%.o $(call objects,fuzzed,fuzz/session.c $(PEER))
	clang -fsanitize=fuzzer $(LINK)

$(OUT)/checked/%.o: %.c
	mkdir -p $(@D) && $(CC) $(SANITIZE) $(COMPILE)

$(OUT)/fast/%.o: %.c
	mkdir -p $(@D) && $(CC) -O2 -flto $(COMPILE)

$(OUT)/s390x/%.o: %.c
	mkdir -p $(@D) && $(S390X) $(COMPILE)

$(OUT)/fuzzed/%.o: %.c
	mkdir -p $(@D) && clang $(SANITIZE) -fsanitize=fuzzer-no-link $(COMPILE)

-include $(wildcard $(OUT)/*/*.d $(OUT)/*/*/*.d)

.PHONY: all check simulate big-endian
