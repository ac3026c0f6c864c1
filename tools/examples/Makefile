# SPDX-License-Identifier: GPL-2.0
# Each NAME.c becomes the program rds-example-NAME.
O ?= $(abspath ../../build)
CFLAGS ?= -O2 -g

all: $(patsubst %.c,$(O)/bin/rds-example-%,$(wildcard *.c))

$(O)/bin/rds-example-%: %.c endpoint.h ../../include/uapi/linux/rdsib.h
	@mkdir -p $(@D)
	$(CC) -Wall -Wextra -Werror -I../../include/uapi $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $<

.PHONY: all
