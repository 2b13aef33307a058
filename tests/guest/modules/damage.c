// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Has a bug of the chosen kind, to show that the guest rig notices each kind. */
#include <linux/module.h>
#include <linux/sched.h>
#include <linux/slab.h>

static char *kind = "";
module_param(kind, charp, 0);

static int __init damage_init(void)
{
	char *object = kmalloc(64, GFP_KERNEL);

	if (!object)
		return -ENOMEM;
	WARN_ON(!strcmp(kind, "warning"));
	if (!strcmp(kind, "hang"))
		schedule_timeout_uninterruptible(10 * HZ);
	if (!strcmp(kind, "overflow")) {
		/* Never freed, so only the rig's closing check can find it. */
		OPTIMIZER_HIDE_VAR(object);
		object[64] = 0;
		return 0;
	}
	kfree(object);
	return 0;
}
module_init(damage_init);

MODULE_DESCRIPTION("Deliberate kernel bugs, for testing the guest rig");
MODULE_LICENSE("Dual MIT/GPL");
