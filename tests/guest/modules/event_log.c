// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Logs the port events that kernel clients get. umad shows none of them. */
#include <linux/module.h>
#include <rdma/ib_verbs.h>

static struct ib_client client;

static void log_event(struct ib_event_handler *handler, struct ib_event *event)
{
	pr_info("event_log: port %u event %d\n", event->element.port_num, event->event);
}

static int add_device(struct ib_device *device)
{
	struct ib_event_handler *handler = kzalloc(sizeof(*handler), GFP_KERNEL);

	if (!handler)
		return -ENOMEM;
	INIT_IB_EVENT_HANDLER(handler, device, log_event);
	ib_set_client_data(device, &client, handler);
	ib_register_event_handler(handler);
	return 0;
}

static void remove_device(struct ib_device *device, void *handler)
{
	ib_unregister_event_handler(handler);
	kfree(handler);
}

static struct ib_client client = {
	.name = "event_log",
	.add = add_device,
	.remove = remove_device,
};
module_driver(client, ib_register_client, ib_unregister_client);

MODULE_DESCRIPTION("Logs InfiniBand port events, for tests");
MODULE_LICENSE("Dual MIT/GPL");
