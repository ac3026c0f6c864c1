# SPDX-License-Identifier: GPL-2.0
O ?= $(abspath ../../build)
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
LIBRARIES := libmnl json-c smartcols libibumad

objects := $(patsubst %.c,$(O)/rdsctl/%.o,$(wildcard *.c) meanings.c)
flags := -D_GNU_SOURCE -Wall -Wextra -Werror -I../../include/uapi -iquote ../../net/rdsib

all: $(O)/bin/rdsctl

$(O)/bin/rdsctl: $(objects)
	@mkdir -p $(@D)
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) -o $@ $^ \
		$(shell $(PKG_CONFIG) --libs $(LIBRARIES)) $(LDLIBS)

$(O)/rdsctl/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(flags) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(O)/rdsctl/meanings.c: meanings.awk ../../Documentation/counters.rst
	@mkdir -p $(@D)
	awk -f $^ >$@

$(O)/rdsctl/meanings.o: $(O)/rdsctl/meanings.c meaning.h
	$(CC) $(flags) -iquote . $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

check-spec:
	@./check-spec

-include $(objects:.o=.d)

.DELETE_ON_ERROR:
.PHONY: all check-spec
