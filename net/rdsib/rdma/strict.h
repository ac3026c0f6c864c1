/* SPDX-License-Identifier: GPL-2.0 */
/* The adapter's calls, as a test build makes them. See strict.c. */
#ifndef _RDSIB_STRICT_H
#define _RDSIB_STRICT_H

#include <rdma/rdma_cm.h>

void rdsib_adapter_init(void);
void rdsib_adapter_exit(void);
void rdsib_adapter_leaving(struct ib_device *device);

u64 rdsib_adapter_map(struct ib_device *device, void *cpu, size_t len,
		      enum dma_data_direction direction);
void rdsib_adapter_unmap(struct ib_device *device, u64 addr, size_t len,
			 enum dma_data_direction direction);
void rdsib_adapter_sync_for_cpu(struct ib_device *device, u64 addr, size_t len,
				enum dma_data_direction direction);
void rdsib_adapter_sync_for_device(struct ib_device *device, u64 addr, size_t len,
				   enum dma_data_direction direction);
int rdsib_adapter_map_sg(struct ib_device *device, struct scatterlist *list, int count,
			 enum dma_data_direction direction);
void rdsib_adapter_unmap_sg(struct ib_device *device, struct scatterlist *list, int count,
			    enum dma_data_direction direction);

int rdsib_adapter_create_qp(struct rdma_cm_id *id, struct ib_pd *pd, struct ib_qp_init_attr *attr);
void rdsib_adapter_destroy_qp(struct rdma_cm_id *id);
int rdsib_adapter_post_send(struct ib_qp *qp, const struct ib_send_wr *wr,
			    const struct ib_send_wr **bad);
int rdsib_adapter_post_recv(struct ib_qp *qp, const struct ib_recv_wr *wr,
			    const struct ib_recv_wr **bad);
int rdsib_adapter_poll_cq(struct ib_cq *cq, int count, struct ib_wc *wc);

static inline int rdsib_adapter_mapping_error(struct ib_device *device, u64 addr)
{
	return !addr;
}

#endif
