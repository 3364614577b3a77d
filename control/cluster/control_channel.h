// Messages between the first node's control thread and the others'. Each pair has a channel of its
// own on the first workers' link, so they are ordered and reliable, and data cannot hold them up.
#pragma once

#include "dataplane/runtime/task.h"

struct control_message {
	struct mpsc_node queue_node;
	uint32_t from;
	uint32_t size;
	bool for_observer;
	uint8_t data[];
};

struct weir_stage control_channel_stage(void);
// Starts a control task, which is this node's end of the control channel to one peer. The task's
// index is the peer's node number. What arrives goes into `inbox`.
int control_channel_adapt(struct task *task, struct mpsc_queue *inbox, struct weir_error *error);

// On the control thread.
int control_channel_send(
	struct task *task, bool for_observer, struct weir_bytes bytes, struct weir_error *error);
// Adds a copy of the bytes to a queue of messages. Any thread may call it.
int control_channel_post(
	struct mpsc_queue *queue, uint32_t from, bool for_observer, struct weir_bytes bytes,
	struct weir_error *error);
// The caller frees the message. NULL if there is none.
struct control_message *control_channel_receive(struct mpsc_queue *inbox);
void control_channel_discard(struct mpsc_queue *queue);
