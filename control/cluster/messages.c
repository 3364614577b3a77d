// Sends messages, and sorts those that come. internal.h lists them.
#include "control/base/json.h"
#include "control/cluster/control_channel.h"
#include "control/cluster/coordinator/coordinator.h"

// The control channel tasks come first on the first worker, one for each peer in order.
static struct task *control_task(const struct controller *controller, uint32_t node) {
	return &controller->attempt.execution->workers[0]->tasks[node == 0 ? 0 : node - 1];
}

void controller_send(struct controller *controller, uint32_t node, json_t *message) {
	struct weir_error error;
	if (message == NULL ||
	    (node == controller->node &&
	     json_array_append(controller->attempt.own_messages, message) < 0))
		controller_out_of_memory(controller);
	else if (
		node != controller->node &&
		control_channel_send(control_task(controller, node), message, &error) < 0)
		controller_fail(controller, &error);
	json_decref(message);
}

static void deliver(struct controller *controller, uint32_t from, json_t *message) {
	const char *report = text_at(message, "report");
	if (message == NULL)
		controller_leave(
			controller, CLOSE_FAILED, "node %s sent a message that cannot be read",
			node_name(controller, from));
	else if (json_object_get(message, "blocked") != NULL)
		watchdog_hear(controller, json_object_get(message, "blocked"));
	else if (*report != '\0' && controller->node == 0)
		coordinator_take_report(controller->attempt.coordinator, from, report, message);
	else if (from == 0)
		orders_take(controller, text_at(message, "order"), message);
	json_decref(message);
}

bool messages_deliver(struct controller *controller) {
	struct attempt *attempt = &controller->attempt;
	bool any = false;
	uint32_t from = 0;
	for (json_t *message; controller->phase < CONTROLLER_LEAVING &&
	     control_channel_receive(&attempt->execution->messages, &from, &message);
	     any = true)
		deliver(controller, from, message);
	json_t *own = attempt->own_messages;
	attempt->own_messages = json_array();
	for (size_t i = 0; controller->phase < CONTROLLER_LEAVING && i < json_array_size(own);
	     i++, any = true)
		deliver(controller, controller->node, json_incref(json_array_get(own, i)));
	json_decref(own);
	return any;
}
