/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A software HCA with QP0 and QP1, whose wire is a character device.
 *
 * pyumad_hca_verbs.c faces the RDMA core, pyumad_hca_link.c turns work requests
 * into frames and back, and pyumad_hca_file.c faces user space.
 */
#ifndef PYUMAD_HCA_H
#define PYUMAD_HCA_H

#include <linux/kfifo.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_verbs.h>

#include "pyumad_hca_abi.h"

enum hca_counter {
	HCA_TX_PACKETS,
	HCA_TX_QUEUE_FULL,
	HCA_TX_PORT_INACTIVE,
	HCA_RX_PACKETS,
	HCA_RX_QUEUE_FULL,
	HCA_RX_PORT_INACTIVE,
	HCA_RX_BAD_ADDRESS,
	HCA_RX_BAD_PKEY,
	HCA_RX_BAD_QKEY,
	HCA_COUNTERS
};

struct hca_pd {
	struct ib_pd ib;
};

struct hca_ah {
	struct ib_ah ib;
	struct rdma_ah_attr attr;
};

struct hca_cq {
	struct ib_cq ib;
	bool armed;
	DECLARE_KFIFO_PTR(completions, struct ib_wc);
};

struct hca_buffer {
	struct ib_cqe *cqe;
	void *data;
};

struct hca_qp {
	struct ib_qp ib;
	DECLARE_KFIFO_PTR(buffers, struct hca_buffer);
};

struct hca_port {
	struct pyumad_hca_port info;
	struct hca_qp *qps[2];
	u32 client_capabilities;
	u64 counters[HCA_COUNTERS];
};

struct hca {
	struct ib_device ib;
	u64 system_guid;

	struct mutex control;		/* serialises the ioctls */
	struct mutex reading;		/* the fifo allows one reader at a time */
	bool plugged;
	wait_queue_head_t readable;
	wait_queue_head_t buffer_posted;

	spinlock_t lock;		/* all below, and every CQ and QP */
	struct hca_port ports[PYUMAD_HCA_MAX_PORTS];
	unsigned long new_capabilities;	/* a bit for each port number */
	DECLARE_KFIFO_PTR(sent, struct pyumad_hca_frame);
	void *queue;			/* the memory of "sent" */
};

#define to_hca(ptr)	container_of(ptr, struct hca, ib)
#define to_ah(ptr)	container_of(ptr, struct hca_ah, ib)
#define to_cq(ptr)	container_of(ptr, struct hca_cq, ib)
#define to_qp(ptr)	container_of(ptr, struct hca_qp, ib)

static inline struct hca_port *hca_port(struct hca *hca, u32 number)
{
	return &hca->ports[number - 1];
}

/* An unassigned GUID gives the zero GID, which the core takes for an empty slot. */
static inline union ib_gid hca_gid(const struct hca_port *port, int index)
{
	union ib_gid gid = {};

	if (port->info.guids[index]) {
		gid.global.subnet_prefix = cpu_to_be64(port->info.subnet_prefix);
		gid.global.interface_id = cpu_to_be64(port->info.guids[index]);
	}
	return gid;
}

int hca_register(struct hca *hca, const struct pyumad_hca_node *node);
void hca_set_port(struct hca *hca, const struct pyumad_hca_port *info);

int hca_post_send(struct ib_qp *qp, const struct ib_send_wr *wr,
		  const struct ib_send_wr **bad_wr);
int hca_post_recv(struct ib_qp *qp, const struct ib_recv_wr *wr,
		  const struct ib_recv_wr **bad_wr);
void hca_receive(struct hca *hca, const struct pyumad_hca_frame *frame);

#endif
