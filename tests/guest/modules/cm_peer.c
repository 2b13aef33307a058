// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A client of Linux's connection manager, for tests. It has no QP.
 *
 * Write one of these to /proc/cm_peer:
 *
 *	listen DEVICE SERVICE
 *	connect DEVICE SERVICE GID	by the path that Linux gets from the SA
 *	resolve DEVICE SERVICE GID	likewise, by SIDR
 *	disconnect			the last connection
 *
 * Reading gives, and forgets, a line of JSON for each event so far.
 */
#include <linux/inet.h>
#include <linux/module.h>
#include <linux/proc_fs.h>
#include <linux/version.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_cm.h>
#include <rdma/ib_sa.h>

#define FIRST_QPN	0x4200
#define PSN		0xabcdef
#define QKEY		0x11223344
#define GREETING	"linux"
#define MAX_IDS		64
#define MAX_DEVICES	8

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 3, 0)
#define PATH_COUNT	int
#else
#define PATH_COUNT	unsigned int
#endif

static DEFINE_MUTEX(lock);
static struct ib_device *devices[MAX_DEVICES];
static struct ib_cm_id *ids[MAX_IDS], *latest;
static unsigned int id_count;
static char events[16384];
static size_t events_length;
static struct ib_sa_client sa_client;

static __printf(1, 2) void note(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	events_length += vscnprintf(events + events_length, sizeof(events) - events_length,
				    format, args);
	va_end(args);
}

static void note_vector(const char *name, const struct rdma_ah_attr *ah)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(ah);

	note(", \"%s\": {\"dlid\": %u, \"sl\": %u, \"src_path_bits\": %u, \"static_rate\": %u",
	     name, rdma_ah_get_dlid(ah), rdma_ah_get_sl(ah), rdma_ah_get_path_bits(ah),
	     rdma_ah_get_static_rate(ah));
	note(", \"port_num\": %u, \"is_global\": %d", rdma_ah_get_port_num(ah),
	     !!(rdma_ah_get_ah_flags(ah) & IB_AH_GRH));
	note(", \"grh\": {\"dgid\": \"%pI6c\", \"flow_label\": %u, \"sgid_index\": %u",
	     grh->dgid.raw, grh->flow_label, grh->sgid_index);
	note(", \"hop_limit\": %u, \"traffic_class\": %u}}", grh->hop_limit, grh->traffic_class);
}

/* All that Linux would give a QP on its way to RTS. */
static void note_qp(struct ib_cm_id *id)
{
	struct ib_qp_attr init = { .qp_state = IB_QPS_INIT };
	struct ib_qp_attr rtr = { .qp_state = IB_QPS_RTR };
	struct ib_qp_attr rts = { .qp_state = IB_QPS_RTS };
	int mask, rtr_mask;

	if (ib_cm_init_qp_attr(id, &init, &mask) || ib_cm_init_qp_attr(id, &rtr, &rtr_mask) ||
	    ib_cm_init_qp_attr(id, &rts, &mask))
		return;
	note(", \"qp\": {\"path_mtu\": %d, \"dest_qp_num\": %u, \"rq_psn\": %u, \"sq_psn\": %u",
	     rtr.path_mtu, rtr.dest_qp_num, rtr.rq_psn, rts.sq_psn);
	note(", \"qp_access_flags\": %d, \"max_rd_atomic\": %u, \"max_dest_rd_atomic\": %u",
	     init.qp_access_flags, rts.max_rd_atomic, rtr.max_dest_rd_atomic);
	note(", \"retry_cnt\": %u, \"rnr_retry\": %u, \"pkey_index\": %u, \"port_num\": %u",
	     rts.retry_cnt, rts.rnr_retry, init.pkey_index, init.port_num);
	note(", \"timeout\": %u", rts.timeout);
	note_vector("ah_attr", &rtr.ah_attr);
	if (rtr_mask & IB_QP_ALT_PATH)
		note_vector("alt_ah_attr", &rtr.alt_ah_attr);
	note("}");
}

static int keep(struct ib_cm_id *id)
{
	if (id_count == MAX_IDS)
		return -ENOMEM;
	ids[id_count++] = id;
	return 0;
}

static int accept_request(struct ib_cm_id *id, const struct ib_cm_req_event_param *request)
{
	struct ib_cm_rep_param reply = {
		.qp_num = FIRST_QPN + id_count,
		.starting_psn = PSN,
		.private_data = GREETING,
		.private_data_len = sizeof(GREETING),
		.responder_resources = request->responder_resources,
		.initiator_depth = request->initiator_depth,
		.rnr_retry_count = 5,
	};

	note(", \"qp_num\": %u", reply.qp_num);
	latest = id;
	return ib_send_cm_rep(id, &reply) ?: keep(id);
}

static int handle(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	struct ib_cm_sidr_rep_param service = { .qp_num = FIRST_QPN, .qkey = QKEY };
	const char *name = "other";
	int destroy = 0;

	mutex_lock(&lock);
	note("{\"private_data\": \"%*phN\"", event->private_data ? 8 : 0, event->private_data);
	switch (event->event) {
	case IB_CM_REQ_RECEIVED:
		name = "REQ";
		destroy = accept_request(id, &event->param.req_rcvd);
		note_qp(id);
		break;
	case IB_CM_REP_RECEIVED:
		name = "REP";
		note_qp(id);
		ib_send_cm_rtu(id, GREETING, sizeof(GREETING));
		break;
	case IB_CM_RTU_RECEIVED:
		name = "RTU";
		break;
	case IB_CM_MRA_RECEIVED:
		name = "MRA";
		note(", \"service_timeout\": %u", event->param.mra_rcvd.service_timeout);
		break;
	case IB_CM_REJ_RECEIVED:
		name = "REJ";
		note(", \"reason\": %d", event->param.rej_rcvd.reason);
		break;
	case IB_CM_DREQ_RECEIVED:
		name = "DREQ";
		ib_send_cm_drep(id, NULL, 0);
		break;
	case IB_CM_DREP_RECEIVED:
		name = "DREP";
		break;
	case IB_CM_SIDR_REQ_RECEIVED:
		name = "SIDR_REQ";
		ib_send_cm_sidr_rep(id, &service);
		destroy = 1;
		break;
	case IB_CM_SIDR_REP_RECEIVED:
		name = "SIDR_REP";
		note(", \"status\": %d, \"qpn\": %u, \"qkey\": %u", event->param.sidr_rep_rcvd.status,
		     event->param.sidr_rep_rcvd.qpn, event->param.sidr_rep_rcvd.qkey);
		break;
	default:
		break;
	}
	note(", \"event\": \"%s\"}\n", name);
	mutex_unlock(&lock);
	return destroy;
}

struct path_query {
	struct completion done;
	struct sa_path_rec path;
	int status;
};

static void path_found(int status, struct sa_path_rec *path, PATH_COUNT count, void *context)
{
	struct path_query *query = context;

	query->status = status;
	if (!status)
		query->path = *path;
	complete(&query->done);
}

static int find_path(struct ib_device *device, const char *gid, struct path_query *query)
{
	struct sa_path_rec wanted = { .numb_path = 1, .reversible = 1 };
	struct ib_sa_query *under_way;
	int ret;

	if (!in6_pton(gid, -1, wanted.dgid.raw, -1, NULL))
		return -EINVAL;
	ret = rdma_query_gid(device, 1, 0, &wanted.sgid);
	if (ret)
		return ret;
	init_completion(&query->done);
	ret = ib_sa_path_rec_get(&sa_client, device, 1, &wanted,
				 IB_SA_PATH_REC_DGID | IB_SA_PATH_REC_SGID |
				 IB_SA_PATH_REC_NUMB_PATH | IB_SA_PATH_REC_REVERSIBLE,
				 30000, GFP_KERNEL, path_found, query, &under_way);
	if (ret < 0)
		return ret;
	wait_for_completion(&query->done);
	return query->status;
}

static int ask(struct ib_device *device, __be64 service, const char *gid, bool datagram)
{
	struct path_query query;
	struct ib_cm_req_param request = {
		.primary_path = &query.path,
		.service_id = service,
		.qp_num = FIRST_QPN + id_count,
		.qp_type = IB_QPT_RC,
		.starting_psn = PSN,
		.private_data = GREETING,
		.private_data_len = sizeof(GREETING),
		.responder_resources = 4,
		.initiator_depth = 2,
		.remote_cm_response_timeout = 22,
		.local_cm_response_timeout = 22,
		.retry_count = 6,
		.rnr_retry_count = 5,
		.max_cm_retries = 3,
	};
	struct ib_cm_sidr_req_param lookup = {
		.path = &query.path,
		.service_id = service,
		.timeout_ms = 30000,
	};
	struct ib_cm_id *id;
	int ret = find_path(device, gid, &query);

	if (ret)
		return ret;
	id = ib_create_cm_id(device, handle, NULL);
	if (IS_ERR(id))
		return PTR_ERR(id);
	mutex_lock(&lock);
	latest = id;
	ret = keep(id);
	mutex_unlock(&lock);
	if (ret) {
		ib_destroy_cm_id(id);
		return ret;
	}
	return datagram ? ib_send_cm_sidr_req(id, &lookup) : ib_send_cm_req(id, &request);
}

static int start_listening(struct ib_device *device, __be64 service)
{
	struct ib_cm_id *id = ib_cm_insert_listen(device, handle, service);
	int ret;

	if (IS_ERR(id))
		return PTR_ERR(id);
	mutex_lock(&lock);
	ret = keep(id);
	mutex_unlock(&lock);
	if (ret)
		ib_destroy_cm_id(id);
	return ret;
}

static int run(const char *line)
{
	char verb[16] = "", name[32] = "", gid[48] = "";
	u64 service = 0;
	int i;

	if (sscanf(line, "%15s %31s %llu %47s", verb, name, &service, gid) < 1)
		return -EINVAL;
	if (!strcmp(verb, "disconnect"))
		return latest ? ib_send_cm_dreq(latest, GREETING, sizeof(GREETING)) : -ENOTCONN;
	for (i = 0; i < MAX_DEVICES; i++) {
		if (!devices[i] || strcmp(dev_name(&devices[i]->dev), name))
			continue;
		if (!strcmp(verb, "listen"))
			return start_listening(devices[i], cpu_to_be64(service));
		return ask(devices[i], cpu_to_be64(service), gid, !strcmp(verb, "resolve"));
	}
	return -ENODEV;
}

static ssize_t write_command(struct file *file, const char __user *text, size_t size, loff_t *at)
{
	char *line = memdup_user_nul(text, min_t(size_t, size, 128));
	int ret;

	if (IS_ERR(line))
		return PTR_ERR(line);
	ret = run(line);
	kfree(line);
	return ret ?: size;
}

static ssize_t read_events(struct file *file, char __user *text, size_t size, loff_t *at)
{
	ssize_t length;

	mutex_lock(&lock);
	length = min(size, events_length);
	if (copy_to_user(text, events, length)) {
		length = -EFAULT;
	} else {
		events_length -= length;
		memmove(events, events + length, events_length);
	}
	mutex_unlock(&lock);
	return length;
}

static const struct proc_ops operations = {
	.proc_read = read_events,
	.proc_write = write_command,
	.proc_lseek = noop_llseek,
};

static int add_device(struct ib_device *device)
{
	int i;

	for (i = 0; i < MAX_DEVICES; i++)
		if (!cmpxchg(&devices[i], NULL, device))
			return 0;
	return -ENOMEM;
}

/* The tests unload this module before they unplug an adapter, so every ID can go at once. */
static void remove_device(struct ib_device *device, void *data)
{
	int i;

	while (id_count)
		ib_destroy_cm_id(ids[--id_count]);
	latest = NULL;
	for (i = 0; i < MAX_DEVICES; i++)
		cmpxchg(&devices[i], device, NULL);
}

static struct ib_client client = {
	.name = "cm_peer",
	.add = add_device,
	.remove = remove_device,
};

static int __init start(void)
{
	int ret = ib_register_client(&client);

	if (ret)
		return ret;
	ib_sa_register_client(&sa_client);
	if (proc_create("cm_peer", 0600, NULL, &operations))
		return 0;
	ib_sa_unregister_client(&sa_client);
	ib_unregister_client(&client);
	return -ENOMEM;
}

static void __exit stop(void)
{
	remove_proc_entry("cm_peer", NULL);
	ib_sa_unregister_client(&sa_client);
	ib_unregister_client(&client);
}

module_init(start);
module_exit(stop);

MODULE_DESCRIPTION("Listens and connects through ib_cm, for tests");
MODULE_LICENSE("Dual MIT/GPL");
