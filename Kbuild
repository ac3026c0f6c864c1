# SPDX-License-Identifier: GPL-2.0
obj-m := rdsib.o

# With n, the module cannot talk to nodes that run Linux's own RDS.
CONFIG_RDSIB_LINUX_PEERS ?= y
ccflags-$(CONFIG_RDSIB_LINUX_PEERS) += -DCONFIG_RDSIB_LINUX_PEERS

# The files stand in order from the top down. One may call only those after it, and calls
# go up only through tables of callbacks. "make lint" checks that.
layer = $(patsubst %,net/rdsib/$(1)/%.o,$(2))

rdsib-y += $(call layer,entry,main allow_param sysctl netlink_adapter netlink_session)
rdsib-y += $(call layer,entry,netlink_group netlink socket options presence info)
rdsib-y += $(call layer,entry,send receive remote_cmsg zerocopy remote_memory name)
rdsib-y += $(call layer,presence,socket send directory talk watch interest member party meet)
rdsib-y += $(call layer,presence,contact)
rdsib-y += $(call layer,session,session netns sender accept worker address table)
rdsib-$(CONFIG_RDSIB_LINUX_PEERS) += $(call layer,legacy,channel receive send map fragment ring)
rdsib-$(CONFIG_RDSIB_LINUX_PEERS) += $(call layer,legacy,lend transfer wire)
rdsib-y += $(call layer,remote,remote step operation serve)
rdsib-y += $(call layer,channel,local channel receive life dial path transmit fill frame)
rdsib-y += $(call layer,channel,assembly grant ring stall)
rdsib-y += $(call layer,peer,life orphan fan deliver discard outbox sweep rx_stall tx_stall)
rdsib-y += $(call layer,peer,order flow assoc sndbuf event notes pressure timer peer)
rdsib-y += $(call layer,rdma,beacon listen connect link request poll key send sink post)
rdsib-y += $(call layer,rdma,device quota mapping state)
rdsib-y += $(call layer,object,loan region reaper status port share message budget account buffer)
rdsib-y += $(call layer,object,pages allow addr stats)
rdsib-y += $(call layer,proto,control proto window pace grant receipt stall portset state wire failure)

# For tests only: see net/rdsib/rdma/strict.c.
rdsib-$(CONFIG_RDSIB_STRICT) += net/rdsib/rdma/strict.o net/rdsib/rdma/profile.o
ccflags-$(CONFIG_RDSIB_STRICT) += -DCONFIG_RDSIB_STRICT

ccflags-y += -I$(src)/net/rdsib -I$(src)/include/uapi -D'pr_fmt(fmt)=KBUILD_MODNAME ": " fmt'

# OFED replaces the kernel's RDMA modules, so rdsib needs its headers and symbol versions.
# OFED_DIR names their directory, or is "none". Otherwise this kernel's is looked for. OFED's
# "default" often belongs to another kernel, so it counts only if it names this one.
ofed_places := $(addsuffix /$(KERNELRELEASE),ofa_kernel/* ofa_kernel ofa_kernel-dkms/*)
ofed_places += $(shell grep -qsxF 'KVERSION=$(KERNELRELEASE)' \
	/usr/src/ofa_kernel/default/configure.mk.kernel && echo ofa_kernel/default)
ofed_found := $(firstword $(wildcard $(ofed_places:%=/usr/src/%/Module.symvers)))
ofed := $(filter-out none,$(or $(OFED_DIR),$(ofed_found:/Module.symvers=)))

ifneq ($(ofed),)
# Without this check, the compiler would silently fall back on the kernel's headers.
$(foreach file,Module.symvers include/rdma/ib_verbs.h,\
	$(if $(filter /%,$(wildcard $(ofed)/$(file))),,\
	$(error There is no $(ofed)/$(file): set OFED_DIR to OFED's absolute path, or to "none")))
LINUXINCLUDE := -I$(ofed)/include -I$(ofed)/include/uapi $(LINUXINCLUDE)
ccflags-y += $(addprefix -include ,$(wildcard $(ofed)/include/linux/compat-2.6.h))
KBUILD_EXTRA_SYMBOLS += $(ofed)/Module.symvers
endif

# Each probe of compat.h leaves a header, which is kept until the compiler's flags or the
# kernel's headers change. A probe that fails must compile without its statement, or the
# fault lies elsewhere.
compat := $(src)/net/rdsib/compat.h
probes := $(shell sed -n 's/^.*if defined(PROBE_\([A-Z_]*\))$$/probe-\1.h/p' $(compat))
probe_cc = $(CC) $(c_flags) -Wno-error -Werror=implicit-function-declaration \
	-Werror=incompatible-pointer-types -fsyntax-only -DPROBE_$* -x c $<

quiet_cmd_probe = PROBE   $*
      cmd_probe = echo '/* $(KERNELRELEASE) */' >$@; \
	$(probe_cc) -D'PROBE(code)=void probe(void) { code; }' 2>/dev/null || \
	{ $(probe_cc) -D'PROBE(code)=' && printf '\043define RDSIB_LACKS_$* 1\n' >>$@; }

$(obj)/probe-%.h: $(compat) FORCE
	$(call if_changed_dep,probe)

$(obj)/probes.h: $(addprefix $(obj)/,$(probes))
	$(Q)cat $^ >$@

targets += $(probes)
clean-files += $(probes) probes.h
probed := $(filter-out net/rdsib/proto/%,$(rdsib-y))
$(addprefix $(obj)/,$(probed)): $(obj)/probes.h
$(foreach object,$(probed),$(eval CFLAGS_$(object) += -include $(obj)/probes.h -include $(compat)))
