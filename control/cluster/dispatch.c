// Sends messages over the control channel, and hands each that arrives to its handler.
#include "control/cluster/control_channel.h"
#include "control/cluster/coordinator.h"

#include <stdlib.h>

// The control channel tasks come first on the first worker, one for each peer in order.
static struct task *control_task(const struct controller *controller, uint32_t node) {
	return &controller->attempt.execution->workers[0]->tasks[node == 0 ? 0 : node - 1];
}

// A node's messages to itself go straight into its inbox.
static void send_bytes(
	struct controller *controller, uint32_t node, bool for_observer, struct weir_bytes bytes) {
	struct mpsc_queue *inbox = &controller->attempt.execution->messages;
	struct weir_error error;
	if ((node == controller->node
	             ? control_channel_post(inbox, node, for_observer, bytes, &error)
	             : control_channel_send(
			       control_task(controller, node), for_observer, bytes, &error)) < 0)
		controller_fail(controller, &error);
}

void controller_send(struct controller *controller, uint32_t node, const struct message *message) {
	char *text = message_encode(message);
	if (text != NULL)
		send_bytes(controller, node, false, (struct weir_bytes){text, strlen(text)});
	else
		controller_out_of_memory(controller);
	free(text);
}

void controller_send_to_observer(
	struct controller *controller, uint32_t node, struct weir_bytes message) {
	if (node == controller->node)
		controller->observer->receive(controller, node, message);
	else
		send_bytes(controller, node, true, message);
}

static void deliver(struct controller *controller, uint32_t from, struct weir_bytes bytes) {
	struct message message = {0};
	struct weir_error error;
	if (message_decode(
		    bytes, controller_job(controller), from, controller->node, &message, &error) <
	    0)
		controller_leave(
			controller, CLOSE_FAILED, "node %s sent a message that cannot be read: %s",
			node_name(controller, from), error.text);
	else if (message.type == NOTICE_BLOCKED)
		watchdog_take_notice(controller, &message);
	else if (message.type >= REPORT_READY)
		coordinator_take_report(controller->attempt.coordinator, from, &message);
	else
		orders_take(controller, &message);
	json_decref(message.json);
}

bool dispatch_messages(struct controller *controller) {
	bool any = false;
	for (struct control_message *message; controller->phase < CONTROLLER_LEAVING &&
	     (message = control_channel_receive(&controller->attempt.execution->messages)) != NULL;
	     any = true) {
		struct weir_bytes bytes = {message->data, message->size};
		if (message->for_observer)
			controller->observer->receive(controller, message->from, bytes);
		else
			deliver(controller, message->from, bytes);
		free(message);
	}
	return any;
}
