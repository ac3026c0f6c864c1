/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Every DMA mapping and every post goes through here, so that a test build can
 * put strict.c in the adapter's place.
 */
#ifndef _RDSIB_ADAPTER_H
#define _RDSIB_ADAPTER_H

#include <linux/sizes.h>
#include <rdma/rdma_cm.h>

/* One mapping of kmalloc()ed memory. @device is NULL while it is not mapped. */
struct rdsib_dma {
	struct ib_device *device;
	void *cpu;
	u64 addr;
	u32 len;
	enum dma_data_direction direction;
};

/* This is what we need to know of a driver and its device. */
struct rdsib_traits {
	enum rdma_driver_id driver;
	u32 sges, read_sges;
	u32 key_pages;			/* the most in one key */
	u32 key_page_size;
	bool bounces;			/* its DMA goes through swiotlb */
};

static inline struct rdsib_traits rdsib_traits_of(struct ib_device *ib)
{
	return (struct rdsib_traits) {
		.driver = ib->ops.driver_id,
		.sges = ib->attrs.max_send_sge,
		.read_sges = ib->attrs.max_sge_rd,
		.key_pages = ib->attrs.max_fast_reg_page_list_len,
		/* irdma takes a size that it lacks for 4 KiB, with no error. */
		.key_page_size = ib->attrs.page_size_cap & PAGE_SIZE ? PAGE_SIZE : SZ_4K,
		.bounces = !ib_uses_virt_dma(ib) && dma_max_mapping_size(ib->dma_device) < SIZE_MAX,
	};
}

#ifdef CONFIG_RDSIB_STRICT

extern typeof(rdsib_traits_of) rdsib_adapter_traits;
extern typeof(ib_dma_map_single) rdsib_adapter_map;
extern typeof(ib_dma_unmap_single) rdsib_adapter_unmap;
extern typeof(ib_dma_sync_single_for_cpu) rdsib_adapter_sync_for_cpu;
extern typeof(ib_dma_sync_single_for_device) rdsib_adapter_sync_for_device;
extern typeof(ib_dma_map_page) rdsib_adapter_map_page;
extern typeof(ib_dma_unmap_page) rdsib_adapter_unmap_page;
extern typeof(ib_dma_map_sg) rdsib_adapter_map_sg;
extern typeof(ib_dma_unmap_sg) rdsib_adapter_unmap_sg;
extern typeof(ib_alloc_mr) rdsib_adapter_alloc_mr;
extern typeof(rdma_create_qp) rdsib_adapter_create_qp;
extern typeof(rdma_destroy_qp) rdsib_adapter_destroy_qp;
extern typeof(ib_post_send) rdsib_adapter_post_send;
extern typeof(ib_post_recv) rdsib_adapter_post_recv;
extern typeof(ib_poll_cq) rdsib_adapter_poll_cq;
void rdsib_adapter_init(void);
void rdsib_adapter_exit(void);
void rdsib_adapter_leaving(struct ib_device *device);
void rdsib_adapter_ends_with_id(struct ib_device *device, u64 addr,
				enum dma_data_direction direction);
#define rdsib_adapter_mapping_error(device, addr)	(!(addr))

#else

#define rdsib_adapter_traits		rdsib_traits_of
#define rdsib_adapter_map		ib_dma_map_single
#define rdsib_adapter_mapping_error	ib_dma_mapping_error
#define rdsib_adapter_sync_for_cpu	ib_dma_sync_single_for_cpu
#define rdsib_adapter_sync_for_device	ib_dma_sync_single_for_device
#define rdsib_adapter_map_page		ib_dma_map_page
#define rdsib_adapter_unmap_page	ib_dma_unmap_page
#define rdsib_adapter_map_sg		ib_dma_map_sg
#define rdsib_adapter_unmap_sg		ib_dma_unmap_sg
#define rdsib_adapter_alloc_mr		ib_alloc_mr
#define rdsib_adapter_create_qp		rdma_create_qp
#define rdsib_adapter_destroy_qp	rdma_destroy_qp
#define rdsib_adapter_post_send		ib_post_send
#define rdsib_adapter_post_recv		ib_post_recv
#define rdsib_adapter_poll_cq		ib_poll_cq
#define rdsib_adapter_init()		do { } while (0)
#define rdsib_adapter_exit()		do { } while (0)
#define rdsib_adapter_leaving(device)	do { } while (0)
#define rdsib_adapter_ends_with_id(...)	do { } while (0)

/* No sync: a bounce buffer's old contents would overwrite what another device has brought since. */
static inline void rdsib_adapter_unmap(struct ib_device *device, u64 addr, size_t len,
				       enum dma_data_direction direction)
{
	if (!ib_uses_virt_dma(device))
		dma_unmap_single_attrs(device->dma_device, addr, len, direction,
				       DMA_ATTR_SKIP_CPU_SYNC);
}

#endif

int rdsib_dma_map(struct rdsib_dma *dma, struct ib_device *device, void *cpu, u32 len,
		  enum dma_data_direction direction);
void rdsib_dma_unmap(struct rdsib_dma *dma);

static inline void rdsib_dma_to_cpu(const struct rdsib_dma *dma, u32 offset, u32 len)
{
	rdsib_adapter_sync_for_cpu(dma->device, dma->addr + offset, len, dma->direction);
}

static inline void rdsib_dma_to_device(const struct rdsib_dma *dma, u32 offset, u32 len)
{
	rdsib_adapter_sync_for_device(dma->device, dma->addr + offset, len, dma->direction);
}

#endif
