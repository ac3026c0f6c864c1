// SPDX-License-Identifier: GPL-2.0
/* The devices, as they come and go, and the links that run on each. */

#include <rdma/ib_cache.h>

#include "rdma/private.h"

/* Steps by RDMA that had to be shorter than this would be no faster than framed ones. */
#define MIN_STEP	SZ_64K

static u16 cm_port __ro_after_init;

static LIST_HEAD(devices);
static DEFINE_SPINLOCK(devices_lock);
static DECLARE_WAIT_QUEUE_HEAD(link_left);
static struct ib_client client;

u16 rdsib_rdma_port(void)
{
	return cm_port;
}

static struct rdsib_device *find_device(const struct ib_device *ib)
{
	struct rdsib_device *device;

	lockdep_assert_held(&devices_lock);
	list_for_each_entry(device, &devices, node)
		if (device->ib == ib && !device->objection)
			return device;
	return NULL;
}

/* An unaligned step touches one page more than its length fills. */
static u32 longest_step(const struct rdsib_traits *traits)
{
	u32 pages = min(traits->key_pages, RDSIB_MAX_STEP / traits->key_page_size + 1);

	return pages > 1 ? rounddown_pow_of_two(pages - 1) * traits->key_page_size : 0;
}

static void describe_adapter(struct rdsib_link *link, const struct rdsib_traits *traits)
{
	link->info.max_step = longest_step(traits);
	/*
	 * hns has no request that invalidates a key, so it could never take a step's pages back.
	 * On iWARP the owner of a region needs keys too, and swiotlb would leave gaps in them.
	 */
	link->info.can_transfer = link->info.max_step >= MIN_STEP &&
				  traits->driver != RDMA_DRIVER_HNS &&
				  !(link->info.iwarp && traits->bounces);
	link->info.bounces = traits->bounces;
	link->info.max_sges = min_t(u32, traits->sges, RDSIB_MAX_SGES);
	link->max_read_sges = clamp(traits->read_sges, 1U, link->info.max_sges);
}

/* From here until it is freed, the link holds off the removal of @id's device. */
int rdsib_device_attach(struct rdsib_link *link, struct rdma_cm_id *id)
{
	link->info.device_port = id->port_num;
	link->info.iwarp = rdma_protocol_iwarp(id->device, id->port_num);
	link->info.numa_node = ibdev_to_node(id->device);
	strscpy(link->info.device, id->device->name, sizeof(link->info.device));

	spin_lock(&devices_lock);
	link->device = find_device(id->device);
	if (link->device)
		list_add(&link->device_node, &link->device->links);
	spin_unlock(&devices_lock);
	if (!link->device)
		return -ENODEV;
	describe_adapter(link, &link->device->traits);
	return 0;
}

/* Point the key at all of @sg. The peer is to learn an offset in a page, and no address. */
int rdsib_device_map_key(const struct rdsib_device *device, struct ib_mr *mr,
			 struct scatterlist *sg, int count)
{
	if (ib_map_mr_sg(mr, sg, count, NULL, device->traits.key_page_size) != count)
		return -EIO;
	/* ocrdma finds the offset by taking the first page's address from this one. */
	if (device->traits.driver != RDMA_DRIVER_OCRDMA)
		mr->iova &= device->traits.key_page_size - 1;
	return 0;
}

/* Map the extent's pages for DMA, in @sg, and point the key at them. */
int rdsib_device_map_extent(const struct rdsib_device *device, struct ib_mr *mr,
			    struct scatterlist *sg, struct rdsib_extent extent,
			    enum dma_data_direction direction)
{
	int pages = rdsib_extent_pages(extent);
	int i, mapped, err;

	sg_init_table(sg, pages);
	for (i = 0; i < pages; i++) {
		u32 len = min_t(u32, extent.len, PAGE_SIZE - extent.offset);
		struct rdsib_extent part = rdsib_extent_take(&extent, len);

		sg_set_page(&sg[i], *part.page, len, part.offset);
	}
	mapped = rdsib_adapter_map_sg(device->ib, sg, pages, direction);
	if (!mapped)
		return -ENOMEM;
	err = rdsib_device_map_key(device, mr, sg, mapped);
	if (err)
		rdsib_adapter_unmap_sg(device->ib, sg, pages, direction);
	return err;
}

/*
 * One packet that soft-RoCE cannot route stops its queue pair for connection
 * requests for good. Destroying an id sends a packet, as disconnecting does.
 */
bool rdsib_link_can_disconnect(const struct rdsib_link *link)
{
	const struct rdsib_addr_pair *path = &link->setup.path;
	const struct rdma_dev_addr *addr;
	struct net_device *dev;
	bool routable;

	if (!rdsib_link_is_soft_roce(link))
		return true;
	/* An id that is kept must not pin a namespace that could otherwise die. */
	addr = &link->lane[rdsib_first_lane(&link->setup)].id->route.addr.dev_addr;
	if (!addr->sgid_attr || !net_eq(addr->net, &init_net))
		return true;

	rcu_read_lock();
	dev = rdma_read_gid_attr_ndev_rcu(addr->sgid_attr);
	routable = !IS_ERR(dev) && netif_running(dev) && READ_ONCE(dev->flags) & IFF_UP;
	rcu_read_unlock();
	return routable && (rdsib_addr_is_any(&path->local) ||
			    rdsib_addr_is_ours(addr->net, &path->local, path->scope));
}

/* Only the ids are left of the link. */
static void link_free(struct rdsib_link *link)
{
	int lane;

	for (lane = 0; lane < RDSIB_LANES; lane++)
		if (link->lane[lane].id)
			rdma_destroy_id(link->lane[lane].id);
	if (link->device) {
		spin_lock(&devices_lock);
		list_del(&link->device_node);
		spin_unlock(&devices_lock);
		wake_up_all(&link_left);
	}
	cancel_delayed_work_sync(&link->deadline);
	kfree(link);
}

/* Free a closed link, or keep its ids for as long as they cannot be destroyed. */
void rdsib_device_release(struct rdsib_link *link)
{
	bool parked;

	spin_lock(&devices_lock);
	parked = !rdsib_link_can_disconnect(link) && find_device(link->device->ib);
	if (parked)
		list_move_tail(&link->device_node, &link->device->parked);
	spin_unlock(&devices_lock);
	if (!parked)
		link_free(link);
}

/* Free the parked links that can disconnect by now, or with @all, every one. */
static void free_parked_links(struct rdsib_device *device, bool all)
{
	struct rdsib_link *link, *next;
	LIST_HEAD(due);

	spin_lock(&devices_lock);
	list_for_each_entry_safe(link, next, &device->parked, device_node)
		if (all || rdsib_link_can_disconnect(link))
			list_move_tail(&link->device_node, &due);
	spin_unlock(&devices_lock);

	list_for_each_entry_safe(link, next, &due, device_node)
		link_free(link);
}

/* Port 0 stands for every port. */
static void fail_links(struct rdsib_device *device, u32 port, enum rdsib_failure failure)
{
	struct rdsib_link *link;

	spin_lock(&devices_lock);
	list_for_each_entry(link, &device->links, device_node)
		if (!port || link->info.device_port == port)
			rdsib_link_fail(link, failure);
	spin_unlock(&devices_lock);
}

/* The core calls this from a work item. */
static void device_event(struct ib_event_handler *handler, struct ib_event *event)
{
	struct rdsib_device *device = container_of(handler, struct rdsib_device, events);

	if (event->event == IB_EVENT_PORT_ERR)
		fail_links(device, event->element.port_num, RDSIB_FAIL_PORT_DOWN);
	else if (event->event == IB_EVENT_PORT_ACTIVE)
		free_parked_links(device, false);
	else if (event->event == IB_EVENT_DEVICE_FATAL)
		fail_links(device, 0, RDSIB_FAIL_TRANSPORT);
}

/* Returns why we cannot use the device, or NULL. */
static const char *device_objection(struct ib_device *ib)
{
	if (!rdma_cap_ib_cm(ib, rdma_start_port(ib)) && !rdma_cap_iw_cm(ib, rdma_start_port(ib)))
		return "it is not InfiniBand, RoCE or iWARP";
	if (!(ib->attrs.device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS))
		return "it has no fast registration of memory";
	if (rdsib_adapter_traits(ib).sges < RDSIB_MIN_SGES)
		return "a send takes fewer than " __stringify(RDSIB_MIN_SGES) " SGEs";
	return NULL;
}

/* A device that we cannot use is kept too, so that it can be reported. */
static int device_arrives(struct ib_device *ib)
{
	struct rdsib_device *device = kzalloc(sizeof(*device), GFP_KERNEL);
	int i;

	if (!device)
		return -ENOMEM;
	device->objection = device_objection(ib);
	if (device->objection)
		pr_notice("cannot use %s: %s\n", dev_name(&ib->dev), device->objection);
	device->ib = ib;
	device->traits = rdsib_adapter_traits(ib);
	INIT_LIST_HEAD(&device->links);
	INIT_LIST_HEAD(&device->parked);
	for (i = 0; i < ARRAY_SIZE(device->mappings); i++)
		INIT_LIST_HEAD(&device->mappings[i]);
	INIT_IB_EVENT_HANDLER(&device->events, ib, device_event);
	ib_register_event_handler(&device->events);
	ib_set_client_data(ib, &client, device);

	spin_lock(&devices_lock);
	list_add_tail(&device->node, &devices);
	spin_unlock(&devices_lock);
	return 0;
}

static void device_leaves(struct ib_device *ib, void *data)
{
	struct rdsib_device *device = data;

	spin_lock(&devices_lock);
	list_del(&device->node);
	spin_unlock(&devices_lock);
	ib_unregister_event_handler(&device->events);

	fail_links(device, 0, RDSIB_FAIL_DEVICE_GONE);
	wait_event(link_left, list_empty_careful(&device->links));
	free_parked_links(device, true);

	rdsib_mappings_drop(device);
	rdsib_adapter_leaving(ib);
	kfree(device);
}

static struct ib_client client = {
	.name = KBUILD_MODNAME,
	.add = device_arrives,
	.remove = device_leaves,
};

/* Describe the device number @index among those that @net sees. Returns false past the last. */
bool rdsib_rdma_report(const struct net *net, unsigned int index,
		       struct rdsib_adapter_report *report)
{
	struct rdsib_device *device;
	bool found = false;

	spin_lock(&devices_lock);
	list_for_each_entry(device, &devices, node) {
		found = rdma_dev_access_netns(device->ib, net) && !index--;
		if (!found)
			continue;
		strscpy(report->name, device->ib->name, sizeof(report->name));
		report->objection = device->objection;
		report->spent = rdsib_quota_spent(device);
		break;
	}
	spin_unlock(&devices_lock);
	return found;
}

static int ignore_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	return 0;
}

/* Returns 0 if a device that we can use owns the address. This may sleep. */
int rdsib_rdma_check_address(struct net *net, const struct in6_addr *addr, u32 scope)
{
	struct rdma_cm_id *id = rdma_create_id(net, ignore_event, NULL, RDMA_PS_TCP, IB_QPT_RC);
	union rdsib_sockaddr name;
	int err;

	if (IS_ERR(id))
		return PTR_ERR(id);
	rdsib_addr_to_sockaddr(&name, rdsib_addr_family(addr), addr, scope, 0);
	err = rdma_bind_addr(id, &name.sa);
	if (err ? err != -ENOMEM : !id->device || device_objection(id->device))
		err = -EADDRNOTAVAIL;
	rdma_destroy_id(id);
	return err;
}

int __init rdsib_rdma_init(const struct rdsib_upcalls *upcalls, u16 port)
{
	int err;

	rdsib_upcalls = upcalls;
	cm_port = port;
	rdsib_mappings_init();
	rdsib_link_wq = alloc_workqueue("rdsib_link", WQ_UNBOUND, 0);
	if (!rdsib_link_wq)
		return -ENOMEM;
	err = ib_register_client(&client);
	if (err)
		destroy_workqueue(rdsib_link_wq);
	else
		rdsib_adapter_init();
	return err;
}

/* Every listener has been stopped, and every link closed. */
void rdsib_rdma_exit(void)
{
	destroy_workqueue(rdsib_link_wq);
	ib_unregister_client(&client);
	rdsib_adapter_exit();
}
