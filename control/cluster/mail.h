// Messages between the first node's control thread and the others'. Each pair has a channel of its
// own on the first workers' link, so they are ordered and reliable, and data cannot hold them up.
#pragma once

#include "dataplane/task/task.h"

#include <jansson.h>

struct weir_stage mail_stage(void);
// Makes a task of mail_stage carry mail to the node that is its index, and starts it.
int mail_adapt(struct weir_task *task, struct mailbox *inbox, struct weir_error *error);

// On the control thread.
int mail_send(struct weir_task *task, const json_t *message, struct weir_error *error);
// False if there is none. A message that cannot be read comes out as NULL.
bool mail_receive(struct mailbox *inbox, uint32_t *from, json_t **message);
void mail_discard(struct mailbox *box);
