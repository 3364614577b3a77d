// The hooks through which a node's metrics follow the job. The controller calls them on the control
// thread. An observer reads the controller and never changes it; all it may do is send messages to
// the other nodes' observers, with controller_send_to_observer.
#pragma once

#include "control/cluster/message.h"

struct controller;

struct observer {
	// Just before the node's tasks start.
	void (*attempt_started)(struct controller *controller);
	// At each step while the tasks run. Returns when to call it again.
	uint64_t (*poll)(struct controller *controller);
	// All the node's tasks have reached their end, and it is about to tell the coordinator.
	void (*tasks_finished)(struct controller *controller);
	void (*attempt_ended)(struct controller *controller);
	void (*receive)(struct controller *controller, uint32_t from, struct weir_bytes message);
	void (*free)(struct observer *observer);

	// The rest are called only on the first node.

	// The answer to a user's request that only looks at the job.
	json_t *(*answer)(struct controller *controller, const struct control_request *request);
	// What the pending checkpoint was last seen to wait for.
	struct checkpoint_blocker (*checkpoint_blocker)(const struct controller *controller);
	// The totals that the log keeps of a finished job, so that a later start can report them.
	json_t *(*save_totals)(const struct controller *controller);
	void (*restore_totals)(struct controller *controller, const json_t *totals);
};
