# SPDX-License-Identifier: GPL-2.0
# The module's sources, compiled unchanged for user space.
#   make check       unit tests, simulation and fuzzers, with sanitizers; SEEDS= and RUNS=
#   make simulate    1,000,000 seeds, optimised; FIRST=n SEEDS=1 repeats one, and
#                    TRACE=1 shows it. SANITIZED=1 runs them with sanitizers, and
#                    SIM=legacy those against the model of Linux's RDS
#   make coverage    the lines of the module that SEEDS= seeds run; fails under 85%
#   make fuzz        FUZZER=peer, handshake or legacy for MINUTES=10, keeping its corpus.
#                    INPUT=file runs that one input, and shows it
#   make fuzz-coverage  the module's lines that the last check's inputs run, or CORPUS=corpus-peer
#   make model       the program behind "make bench BENCH=model". It needs valgrind
#   make plant       how many seeds it takes to find each of the faults in planted.txt,
#                    or with SIM=legacy in legacy/planted.txt
#   make big-endian  the unit tests on s390x. It needs Debian's qemu-user,
#                    binutils-s390x-linux-gnu, libgcc-12-dev-s390x-cross and libc6-dev-s390x-cross
O ?= $(abspath ../../build)
FIRST ?= 1
RUNS ?= 20000
SIM ?= sim
FUZZER ?= peer
MINUTES ?= 10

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
FUZZERS := $(addprefix $(OUT)/fuzz-,peer handshake legacy)
SCRIPT := $(wildcard fuzz/*.c)
LINUX := legacy/connection.c legacy/stream.c
LEGACY := sim/main.c $(filter-out legacy/hostile.c,$(wildcard legacy/*.c))
vpath %.c $(PROTO) ..

# $(call objects,FLAVOUR,SOURCES) also names the protocol layer's.
objects = $(patsubst %.c,$(OUT)/$1/%.o,$2 $(LAYER))
COMPILE = $(FLAGS) -MMD -MP -c -o $@ $<

all: $(OUT)/unit $(OUT)/sim $(OUT)/legacy $(OUT)/races $(OUT)/corpus $(FUZZERS)

check: all
	@./check $(OUT) $(or $(SEEDS),5000) $(RUNS)

simulate: $(OUT)/$(SIM)$(if $(SANITIZED),,-fast)
	$< $(if $(TRACE),-t,-k) $(FIRST) $(or $(SEEDS),1000000)

coverage: $(OUT)/sim-counted $(OUT)/legacy-counted
	@./coverage $(OUT) $(or $(SEEDS),5000) $(call module_objects,counted)

fuzz: $(OUT)/fuzz-$(FUZZER) $(OUT)/corpus
	$(if $(INPUT),TRACE=1 $< $(INPUT),\
	     fuzz/run $(OUT) $(FUZZER) corpus-$(FUZZER) -max_total_time=$$((60 * $(MINUTES))))

fuzz-coverage: $(OUT)/fuzz-counted
	@fuzz/coverage $(OUT) $(or $(CORPUS),inputs) $(call module_objects,counted)

plant:
	@SIM=$(SIM) ./plant $(O) $(or $(SEEDS),100000) $(wildcard $(SIM)/planted.txt)

big-endian: $(OUT)/unit-s390x
	qemu-s390x -L /usr/s390x-linux-gnu $<

$(OUT)/unit: $(call objects,checked,$(UNIT))
	$(CC) $(LINK)

$(OUT)/unit-s390x: $(call objects,s390x,$(UNIT))
	$(S390X) -o $@ $^

$(OUT)/checked/%.o: %.c
	mkdir -p $(@D) && $(CC) $(SANITIZE) $(COMPILE)

$(OUT)/s390x/%.o: %.c
	mkdir -p $(@D) && $(S390X) $(COMPILE)

include world.mk

$(OUT)/sim: $(call world,checked,$(wildcard sim/*.c))
	$(call link_world,checked)

$(OUT)/races: $(call world,checked,$(wildcard race/*.c))
	$(call link_world,checked)

$(OUT)/sim-fast: $(call world,fast,$(wildcard sim/*.c))
	$(call link_world,fast)

$(OUT)/sim-counted: $(call world,counted,$(wildcard sim/*.c))
	$(call link_world,counted)

$(OUT)/legacy: $(call world,checked,$(LEGACY))
	$(call link_world,checked)

$(OUT)/legacy-fast: $(call world,fast,$(LEGACY))
	$(call link_world,fast)

$(OUT)/legacy-counted: $(call world,counted,$(LEGACY))
	$(call link_world,counted)

$(OUT)/fuzz-legacy: $(call world,fuzzed,fuzz/main/legacy.c legacy/hostile.c $(LINUX))
	$(call link_world,fuzzed) -fsanitize=fuzzer

$(OUT)/corpus: $(call world,fuzzed,fuzz/main/corpus.c $(SCRIPT))
	$(call link_world,fuzzed)

$(OUT)/fuzz-peer: $(call world,fuzzed,fuzz/main/peer.c $(SCRIPT))
	$(call link_world,fuzzed) -fsanitize=fuzzer

$(OUT)/fuzz-counted: $(call world,counted,fuzz/main/peer.c $(SCRIPT))
	clang -fsanitize=fuzzer -no-pie -Wl,-T,kernel/module.lds -o $@ $^ \
		$(shell $(CC) -print-file-name=libgcov.a)

$(OUT)/fuzz-handshake: $(addprefix $(WORLD)/fuzzed/,fuzz/main/handshake.o module/proto/wire.o)
	clang -fsanitize=fuzzer $(LINK)

MODEL := $(filter-out model/main.c model/count.c model/test.c,$(wildcard model/*.c))

all: $(OUT)/model-test

model: $(OUT)/model

$(OUT)/model: $(call world,model,$(MODEL) model/main.c model/count.c)
	$(call link_world,model)

$(OUT)/model-test: $(call world,checked,$(MODEL) model/test.c)
	$(call link_world,checked)

.PHONY: model

-include $(shell find $(OUT) -name '*.d' 2>/dev/null)

.PHONY: all check plant simulate coverage fuzz fuzz-coverage big-endian
