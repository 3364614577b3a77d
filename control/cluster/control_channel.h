// Messages between the first node's control thread and the others'. Each pair has a channel of its
// own on the first workers' link, so they are ordered and reliable, and data cannot hold them up.
#pragma once

#include "dataplane/runtime/task.h"

#include <jansson.h>

struct weir_stage control_channel_stage(void);
// Makes a task of control_channel_stage carry control channel to the node that is its index, and
// starts it.
int control_channel_adapt(struct task *task, struct mpsc_queue *inbox, struct weir_error *error);

// On the control thread.
int control_channel_send(struct task *task, const json_t *message, struct weir_error *error);
// False if there is none. A message that cannot be read comes out as NULL.
bool control_channel_receive(struct mpsc_queue *inbox, uint32_t *from, json_t **message);
void control_channel_discard(struct mpsc_queue *box);
