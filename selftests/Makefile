# SPDX-License-Identifier: GPL-2.0
# Each test_NAME.c and helpers/NAME.c becomes a program in $(O)/bin, linked with lib/.
# "make install" puts the tests and the kernel's run_kselftest.sh into INSTALL_PATH. It takes
# kselftest from the kernel tree KSRC, or else downloads Debian's.
O ?= $(abspath ../build)
CFLAGS ?= -O2 -g
INSTALL_PATH ?= $(O)/kselftest_install

OBJ := $(O)/selftests
FLAGS = $(CFLAGS) -D_GNU_SOURCE -Wall -Wextra -Werror -pthread -I. -I../include/uapi
LINK = mkdir -p $(@D) && $(CC) $(FLAGS) -o $@ $^
LIB := $(patsubst %.c,%.o,$(wildcard lib/*.c))
TEST_PROGS := $(patsubst %.c,$(O)/bin/%,$(wildcard test_*.c))
HELPERS := $(patsubst helpers/%.c,$(O)/bin/%,$(wildcard helpers/*.c))
DEBUG_TESTS := $(patsubst debug/%.c,$(O)/bin/debug_%,$(wildcard debug/*.c))
# The tests that pass the most structs also run as 32-bit programs.
TESTS32 := $(if $(filter x86_64-%,$(shell $(CC) -dumpmachine)),\
	$(patsubst %.c,$(O)/bin/%_32,$(wildcard test_*abi.c)))

all: helpers $(TEST_PROGS) $(DEBUG_TESTS) $(TESTS32) $(O)/bin/rds-peer

helpers: $(HELPERS) $(O)/bin/rds-stream

$(TEST_PROGS): $(O)/bin/%: $(OBJ)/%.o $(OBJ)/lib.a
	$(LINK) -lmnl $(LIBS)

$(O)/bin/test_io_uring: LIBS := -luring

$(HELPERS): $(O)/bin/%: $(OBJ)/helpers/%.o $(OBJ)/lib.a
	$(LINK) -lmnl

$(DEBUG_TESTS): $(O)/bin/debug_%: $(OBJ)/debug/%.o $(OBJ)/lib.a
	$(LINK) -lmnl

$(TESTS32): $(O)/bin/%_32: $(OBJ)/32/%.o $(OBJ)/32/lib.a
	$(LINK) -m32

$(O)/bin/rds-stream: $(patsubst %.c,$(OBJ)/%.o,$(wildcard stream/*.c)) $(OBJ)/lib.a
	$(LINK)

$(O)/bin/rds-peer: $(patsubst %.c,$(OBJ)/%.o,$(wildcard peer/*.c)) $(OBJ)/lib.a
	$(LINK) -lmnl -lrdmacm -libverbs

$(OBJ)/lib.a: $(addprefix $(OBJ)/,$(LIB))
# There is no 32-bit libmnl.
$(OBJ)/32/lib.a: $(addprefix $(OBJ)/32/,$(filter-out lib/netlink.o,$(LIB)))
$(OBJ)/lib.a $(OBJ)/32/lib.a:
	rm -f $@ && $(AR) rcs $@ $^

$(OBJ)/32/%.o: %.c
	mkdir -p $(@D) && $(CC) $(FLAGS) -m32 -MMD -MP -c -o $@ $<

$(OBJ)/%.o: %.c
	mkdir -p $(@D) && $(CC) $(FLAGS) -MMD -MP -c -o $@ $<

# The tests call these programs too.
tools:
	$(MAKE) -C ../tools/rdsctl O=$(O)
	$(MAKE) -C ../tools/examples O=$(O)

TOOLS := rdsctl rds-peer rds-stream \
	$(patsubst ../tools/examples/%.c,rds-example-%,$(wildcard ../tools/examples/*.c))
LIB_MK = $(MAKE) -f kselftest.mk --no-print-directory KSELFTEST=$(KSELFTEST) OUTPUT=$(OBJ) \
	PROGRAMS="$(TEST_PROGS) $(TESTS32)" HELPERS="$(HELPERS) $(TOOLS:%=$(O)/bin/%)"

# The kernel's own selftests/Makefile takes the same steps for each of its collections.
install: KSELFTEST = $(or $(KSRC),$(shell vm/kselftest-source))/tools/testing/selftests
install: all tools
	+$(LIB_MK) INSTALL_PATH=$(INSTALL_PATH)/rdsib install
	install -D -t $(INSTALL_PATH)/kselftest $(KSELFTEST)/kselftest/runner.sh \
		$(KSELFTEST)/kselftest/prefix.pl $(wildcard $(KSELFTEST)/kselftest/ktap_helpers.sh)
	install $(KSELFTEST)/run_kselftest.sh $(INSTALL_PATH)
	+$(LIB_MK) -s COLLECTION=rdsib emit_tests >$(INSTALL_PATH)/kselftest-list.txt

-include $(wildcard $(OBJ)/*.d $(OBJ)/*/*.d $(OBJ)/32/*/*.d)

.PHONY: all helpers tools install
