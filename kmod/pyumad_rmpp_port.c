// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * pyumad_rmpp: RMPP in the kernel, for pyumad.
 *
 * Each InfiniBand port gets a device file that, like umad's, belongs to root
 * alone until udev says otherwise, and obeys the adapter's network namespace.
 */
#include <linux/device.h>
#include <linux/fs.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <rdma/ib_verbs.h>

#include "pyumad_rmpp.h"

#define MAX_PORTS	1024

DEFINE_MUTEX(rmpp_ports_lock);	/* see pyumad_rmpp.h */
DEFINE_XARRAY_ALLOC(rmpp_ports);
static int major;

static ssize_t ibdev_show(struct device *dev, struct device_attribute *attr, char *text)
{
	struct rmpp_port *port = dev_get_drvdata(dev);

	return sysfs_emit(text, "%s\n", dev_name(&port->ib->dev));
}
static DEVICE_ATTR_RO(ibdev);

static ssize_t port_show(struct device *dev, struct device_attribute *attr, char *text)
{
	struct rmpp_port *port = dev_get_drvdata(dev);

	return sysfs_emit(text, "%u\n", port->number);
}
static DEVICE_ATTR_RO(port);

static struct attribute *port_attrs[] = { &dev_attr_ibdev.attr, &dev_attr_port.attr, NULL };
ATTRIBUTE_GROUPS(port);

static struct class rmpp_class = { .name = KBUILD_MODNAME, .dev_groups = port_groups };

static int add_port(struct ib_device *ib, u32 number)
{
	struct rmpp_port *port = kzalloc(sizeof(*port), GFP_KERNEL);
	int err;

	if (!port)
		return -ENOMEM;
	port->ib = ib;
	port->number = number;
	INIT_LIST_HEAD(&port->files);
	err = xa_alloc(&rmpp_ports, &port->minor, port, XA_LIMIT(0, MAX_PORTS - 1), GFP_KERNEL);
	if (!err) {
		port->dev = device_create(&rmpp_class, ib->dev.parent, MKDEV(major, port->minor),
					  port, KBUILD_MODNAME "%u", port->minor);
		err = PTR_ERR_OR_ZERO(port->dev);
		if (err)
			xa_erase(&rmpp_ports, port->minor);
	}
	if (err)
		kfree(port);
	return err;
}

static int add_adapter(struct ib_device *ib)
{
	u32 number;

	mutex_lock(&rmpp_ports_lock);
	rdma_for_each_port(ib, number)
		if (rdma_protocol_ib(ib, number) && rdma_cap_ib_cm(ib, number) &&
		    !rdma_cap_opa_mad(ib, number) && add_port(ib, number))
			dev_warn(&ib->dev, KBUILD_MODNAME ": cannot serve port %u\n", number);
	mutex_unlock(&rmpp_ports_lock);
	return 0;
}

static void remove_adapter(struct ib_device *ib, void *client_data)
{
	struct rmpp_file *file, *following;
	struct rmpp_port *port;
	unsigned long minor;

	mutex_lock(&rmpp_ports_lock);
	xa_for_each(&rmpp_ports, minor, port) {
		if (port->ib != ib)
			continue;
		xa_erase(&rmpp_ports, minor);
		device_unregister(port->dev);
		list_for_each_entry_safe(file, following, &port->files, node)
			rmpp_file_leave_port(file);
		kfree(port);
	}
	mutex_unlock(&rmpp_ports_lock);
}

static struct ib_client rmpp_client = {
	.name = KBUILD_MODNAME,
	.add = add_adapter,
	.remove = remove_adapter,
};

static int __init rmpp_init(void)
{
	int err;

	major = __register_chrdev(0, 0, MAX_PORTS, KBUILD_MODNAME, &rmpp_fops);
	if (major < 0)
		return major;
	err = class_register(&rmpp_class);
	if (err)
		goto no_class;
	err = ib_register_client(&rmpp_client);
	if (!err)
		return 0;

	class_unregister(&rmpp_class);
no_class:
	__unregister_chrdev(major, 0, MAX_PORTS, KBUILD_MODNAME);
	return err;
}
module_init(rmpp_init);

static void __exit rmpp_exit(void)
{
	ib_unregister_client(&rmpp_client);
	class_unregister(&rmpp_class);
	__unregister_chrdev(major, 0, MAX_PORTS, KBUILD_MODNAME);
}
module_exit(rmpp_exit);

MODULE_DESCRIPTION("InfiniBand RMPP agent for pyumad");
MODULE_LICENSE("Dual MIT/GPL");
