# SPDX-License-Identifier: GPL-2.0
obj-m := rdsib.o

# The files stand in order from the top down. One may call only those after it, and calls
# go up only through tables of callbacks. "make lint" checks that.
layer = $(patsubst %,net/rdsib/$(1)/%.o,$(2))

rdsib-y += $(call layer,entry,main allow_param sysctl netlink_session netlink socket options info)
rdsib-y += $(call layer,entry,send receive remote_cmsg zerocopy remote_memory name)
rdsib-y += $(call layer,session,session netns sender accept worker address table)
rdsib-y += $(call layer,remote,remote step operation serve)
rdsib-y += $(call layer,channel,local channel receive life dial path transmit fill frame)
rdsib-y += $(call layer,channel,assembly grant ring stall)
rdsib-y += $(call layer,peer,life orphan deliver discard outbox sweep rx_stall tx_stall)
rdsib-y += $(call layer,peer,flow assoc sndbuf event pressure timer peer)
rdsib-y += $(call layer,rdma,listen connect link poll key send post device mapping state)
rdsib-y += $(call layer,object,loan region reaper status port share budget account message buffer)
rdsib-y += $(call layer,object,pages allow addr stats)
rdsib-y += $(call layer,proto,control proto window pace grant stall portset state wire failure)

# For tests only: see net/rdsib/rdma/strict.c.
rdsib-$(CONFIG_RDSIB_STRICT) += net/rdsib/rdma/strict.o net/rdsib/rdma/profile.o
ccflags-$(CONFIG_RDSIB_STRICT) += -DCONFIG_RDSIB_STRICT

ccflags-y += -I$(src)/net/rdsib -I$(src)/include/uapi -D'pr_fmt(fmt)=KBUILD_MODNAME ": " fmt'
