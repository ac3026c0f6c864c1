# SPDX-License-Identifier: GPL-2.0
# The guests' remote shell. Static programs start much faster under emulation.
O ?= $(abspath ../../build)
CFLAGS ?= -O2

all: $(O)/bin/on $(O)/bin/rshd

$(O)/bin/%: rsh/%.c rsh/frame.c rsh/frame.h
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -D_GNU_SOURCE -Wall -Wextra -Werror -static -pthread -o $@ $(filter %.c,$^)

.PHONY: all
