// SPDX-License-Identifier: GPL-2.0
/* For tests only: the drivers that strict.c can imitate, as Linux 6.12's source has them. */

#include <linux/moduleparam.h>

#include "rdma/profile.h"

/* Where firmware gives a limit, this is a plausible one. Soft-RoCE has 32 SGEs and 512 pages. */
static const struct rdsib_profile profiles[] = {
	/* Name, then driver, SGEs, READ's SGEs and a key's pages; then inline data. */
	{ "mixed", { RDMA_DRIVER_UNKNOWN, 32, 32, 512 }, 96, RDSIB_INLINE_ERRATIC },
	{ "mlx5", { RDMA_DRIVER_MLX5, 30, 30, 512 }, 512, RDSIB_INLINE_REFUSED },
	{ "mlx4", { RDMA_DRIVER_MLX4, 32, 30, 511 }, 0, RDSIB_INLINE_CUT },
	{ "bnxt_re", { RDMA_DRIVER_BNXT_RE, 6, 6, 512 }, 96, RDSIB_INLINE_REFUSED },
	{ "irdma", { RDMA_DRIVER_IRDMA, 13, 13, 512 }, 101, RDSIB_INLINE_REFUSED },
	{ "i40iw", { RDMA_DRIVER_IRDMA, 3, 1, 512 }, 48, RDSIB_INLINE_REFUSED },
	{ "cxgb4", { RDMA_DRIVER_CXGB4, 17, 1, 128 }, 296, RDSIB_INLINE_REFUSED },
	{ "hns", { RDMA_DRIVER_HNS, 8, 8, 512 }, 32, RDSIB_INLINE_CUT },
	{ "hfi1", { RDMA_DRIVER_HFI1, 32, 32, 512 }, 0, RDSIB_INLINE_CUT },
	{ "ocrdma", { RDMA_DRIVER_OCRDMA, 4, 4, 512 }, 96, RDSIB_INLINE_REFUSED },
	{ "swiotlb", { RDMA_DRIVER_MLX5, 30, 30, 512, .bounces = true }, 512,
	  RDSIB_INLINE_REFUSED },
	{ "unfit", { RDMA_DRIVER_UNKNOWN, 2, 1, 512 }, 0, RDSIB_INLINE_CUT },
};

const struct rdsib_profile *rdsib_profile = profiles;

static int choose_profile(const char *name, const struct kernel_param *param)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(profiles); i++) {
		if (sysfs_streq(name, profiles[i].name)) {
			rdsib_profile = &profiles[i];
			return 0;
		}
	}
	return -EINVAL;
}

module_param_call(imitate, choose_profile, NULL, NULL, 0);
MODULE_PARM_DESC(imitate, "The driver whose limits and refusals soft-RoCE takes on");

struct rdsib_traits rdsib_adapter_traits(struct ib_device *ib)
{
	struct rdsib_traits traits = rdsib_profile->traits, real = rdsib_traits_of(ib);

	/* Soft-iWARP has lower limits than most of the profiles. */
	traits.sges = min(traits.sges, real.sges);
	traits.key_pages = min(traits.key_pages, real.key_pages);
	traits.key_page_size = real.key_page_size;
	return traits;
}
