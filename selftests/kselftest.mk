# SPDX-License-Identifier: GPL-2.0
# Describes the collection to the kernel's lib.mk. "make install" builds the programs and then
# comes here, so that no other target needs a kernel tree.

# These two need a checkout: one for git's history, and the other to hide it.
TEST_PROGS := $(filter-out test_release.sh test_kselftest.sh,$(wildcard test_*.sh))
TEST_CUSTOM_PROGS := $(PROGRAMS)
TEST_PROGS_EXTENDED := $(HELPERS)
TEST_FILES := data faults.sh lib.sh python_cases.py

OVERRIDE_TARGETS := 1
include $(KSELFTEST)/lib.mk
