#include "drivers/ports/ethdev.h"

static uint16_t receive(struct nic_queue *nic, struct rte_mbuf **frames, uint16_t count) {
	const struct ethdev_queue *queue = (struct ethdev_queue *)nic;
	return rte_eth_rx_burst(queue->port_id, queue->index, frames, count);
}

static uint16_t send_frames(struct nic_queue *nic, struct rte_mbuf **frames, uint16_t count) {
	const struct ethdev_queue *queue = (struct ethdev_queue *)nic;
	return rte_eth_tx_burst(queue->port_id, queue->index, frames, count);
}

static uint16_t receive_locked(struct nic_queue *nic, struct rte_mbuf **frames, uint16_t count) {
	struct ethdev_pair *pair = ((struct ethdev_queue *)nic)->pair;
	if (!rte_spinlock_trylock(&pair->lock))
		return 0;
	count = receive(nic, frames, count);
	rte_spinlock_unlock(&pair->lock);
	return count;
}

static uint16_t send_locked(struct nic_queue *nic, struct rte_mbuf **frames, uint16_t count) {
	struct ethdev_pair *pair = ((struct ethdev_queue *)nic)->pair;
	if (!rte_spinlock_trylock(&pair->lock))
		return 0;
	count = send_frames(nic, frames, count);
	rte_spinlock_unlock(&pair->lock);
	return count;
}

void ethdev_queue_init(struct ethdev_queue *queue, bool locked) {
	queue->nic.receive = locked ? receive_locked : receive;
	queue->nic.send = locked ? send_locked : send_frames;
}
