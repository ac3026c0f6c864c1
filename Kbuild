# SPDX-License-Identifier: GPL-2.0
obj-m := rdsib.o

layer = $(patsubst %,net/rdsib/$(1)/%.o,$(2))

rdsib-y += $(call layer,entry,main socket name send receive options info sysctl)
rdsib-y += $(call layer,entry,netlink netlink_session remote_memory remote_cmsg allow_param)
rdsib-y += $(call layer,session,session netns sender accept worker address table)
rdsib-y += $(call layer,remote,operation serve)
rdsib-y += $(call layer,channel,local channel receive life dial path transmit frame)
rdsib-y += $(call layer,channel,assembly grant ring stall)
rdsib-y += $(call layer,peer,life orphan deliver discard outbox sweep rx_stall tx_stall)
rdsib-y += $(call layer,peer,flow waitq assoc sndbuf event pressure timer peer)
rdsib-y += $(call layer,rdma,device link connect listen mapping post poll transfer)
rdsib-y += $(call layer,object,account addr allow budget buffer charge message port share)
rdsib-y += $(call layer,object,pages region stats status)
rdsib-y += $(call layer,proto,wire proto control window grant stall portset state failure)

# For tests only: see net/rdsib/rdma/strict.c.
rdsib-$(CONFIG_RDSIB_STRICT) += net/rdsib/rdma/strict.o
ccflags-$(CONFIG_RDSIB_STRICT) += -DCONFIG_RDSIB_STRICT

ccflags-y += -I$(src)/net/rdsib -I$(src)/include/uapi -D'pr_fmt(fmt)=KBUILD_MODNAME ": " fmt'
