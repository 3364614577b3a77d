// Sends messages, and sorts those that come. internal.h lists them.
#include "control/base/json.h"
#include "control/cluster/control_channel.h"
#include "control/cluster/coordinator/coordinator.h"

#include <stdlib.h>

// The control channel tasks come first on the first worker, one for each peer in order.
static struct task *control_task(const struct controller *controller, uint32_t node) {
	return &controller->attempt.execution->workers[0]->tasks[node == 0 ? 0 : node - 1];
}

static void send_bytes(
	struct controller *controller, uint32_t node, bool for_observer, struct weir_bytes bytes) {
	struct weir_error error;
	if (control_channel_send(control_task(controller, node), for_observer, bytes, &error) < 0)
		controller_fail(controller, &error);
}

void controller_send(struct controller *controller, uint32_t node, json_t *message) {
	char *text = node != controller->node ? json_dumps(message, JSON_COMPACT) : NULL;
	if (text != NULL)
		send_bytes(controller, node, false, (struct weir_bytes){text, strlen(text)});
	else if (
		node != controller->node ||
		json_array_append(controller->attempt.own_messages, message) < 0)
		controller_out_of_memory(controller);
	free(text);
	json_decref(message);
}

void controller_send_to_observer(
	struct controller *controller, uint32_t node, struct weir_bytes message) {
	if (node == controller->node)
		controller->observer->receive(controller, node, message);
	else
		send_bytes(controller, node, true, message);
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
	for (struct control_message *message; controller->phase < CONTROLLER_LEAVING &&
	     (message = control_channel_receive(&attempt->execution->messages)) != NULL;
	     any = true) {
		struct weir_bytes bytes = {message->data, message->size};
		if (message->for_observer)
			controller->observer->receive(controller, message->from, bytes);
		else
			deliver(controller, message->from,
			        json_loadb(bytes.data, bytes.size, JSON_ALLOW_NUL, NULL));
		free(message);
	}
	json_t *own = attempt->own_messages;
	attempt->own_messages = json_array();
	for (size_t i = 0; controller->phase < CONTROLLER_LEAVING && i < json_array_size(own);
	     i++, any = true)
		deliver(controller, controller->node, json_incref(json_array_get(own, i)));
	json_decref(own);
	return any;
}
