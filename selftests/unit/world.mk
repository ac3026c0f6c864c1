# SPDX-License-Identifier: GPL-2.0
# Builds the module above its RDMA layer, with the imitated kernel, the fabric and the nodes.
#   $(call world,FLAVOUR,SOURCES)  the objects of a program that has these sources of its own
#   $(call link_world,FLAVOUR)     the recipe that links them

MODULE := ../../net/rdsib
WORLD := $(OUT)/world
LEFT_OUT := rdma/% entry/netlink% entry/sysctl.c entry/info.c entry/allow_param.c
MODULE_SOURCES := $(filter-out $(LEFT_OUT),$(patsubst $(MODULE)/%,%,$(wildcard $(MODULE)/*/*.c)))
WORLD_SOURCES := $(wildcard kernel/*.c fabric/*.c node/*.c)

# Each of the kernel's headers that the module names becomes a name for kernel/kernel.h.
# Those that programs have too are the system's, or the project's.
REAL_HEADERS := asm/% linux/errno.h linux/in6.h linux/rds% linux/types.h
KERNEL_HEADERS := $(filter-out $(REAL_HEADERS),$(sort \
	$(shell sed -n 's/^.include <\(.*\)>.*/\1/p' $(MODULE)/*.h $(MODULE)/*/*.[ch])))
HEADER_NAMES := $(addprefix $(WORLD)/include/,$(KERNEL_HEADERS))

# The warnings and the dialect are the kernel's. kernel/module.lds needs a section a variable.
WORLD_FLAGS := -std=gnu11 -g -Wall -Wno-pointer-sign -Wno-address-of-packed-member -Werror
WORLD_FLAGS += -D_GNU_SOURCE -fno-strict-aliasing -fno-strict-overflow -fno-pie -fdata-sections
WORLD_FLAGS += -fno-delete-null-pointer-checks -fcf-protection=none -include kernel/kernel.h
WORLD_FLAGS += -I. -I$(WORLD)/include -I$(MODULE) -I../../include/uapi

CC_checked = $(CC) $(SANITIZE)
CC_fast = $(CC) -O2
CC_model = $(CC) -O2
CC_counted = $(CC) -O0 --coverage
CC_fuzzed = clang $(SANITIZE)
# Only the module guides the fuzzers. Compared values and stack depths would hold addresses,
# which differ from run to run.
$(WORLD)/fuzzed/module/%.o: WORLD_FLAGS += -fsanitize-coverage=inline-8bit-counters,pc-table

module_objects = $(patsubst %.c,$(WORLD)/$1/module/%.o,$(MODULE_SOURCES))
world = $(patsubst %.c,$(WORLD)/$1/%.o,$2 $(WORLD_SOURCES)) $(call module_objects,$1)
link_world = $(CC_$1) -no-pie -Wl,-T,kernel/module.lds -o $@ $^

define WORLD_RULES
$(WORLD)/$1/module/%.o: $(MODULE)/%.c | $(HEADER_NAMES)
	mkdir -p $$(@D) && $$(CC_$1) $$(WORLD_FLAGS) -DSIM_MODULE -MMD -MP -c -o $$@ $$<

$(WORLD)/$1/%.o: %.c | $(HEADER_NAMES)
	mkdir -p $$(@D) && $$(CC_$1) $$(WORLD_FLAGS) -MMD -MP -c -o $$@ $$<
endef
$(foreach flavour,checked fast model counted fuzzed,$(eval $(call WORLD_RULES,$(flavour))))

# tools/bench/model counts by source file, so only the module's objects name their sources.
# A kernel has no vector instructions to spare.
$(WORLD)/model/%.o: WORLD_FLAGS += -g0
$(WORLD)/model/module/%.o: WORLD_FLAGS += -g -DSIM_UNCHECKED -fno-tree-vectorize

$(HEADER_NAMES):
	@mkdir -p $(@D) && echo '#include "kernel/kernel.h"' >$@

# Prints the module's sources and their flags, as clang's tools take them.
.PHONY: module-arguments
module-arguments: | $(HEADER_NAMES)
	@echo $(addprefix $(MODULE)/,$(MODULE_SOURCES)) -- $(WORLD_FLAGS) -DSIM_MODULE
