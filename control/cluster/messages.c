// Sends messages, and sorts those that come. internal.h lists them.
#include "control/base/json.h"
#include "control/cluster/coordinator/coordinator.h"
#include "control/cluster/mail.h"

// The mail tasks come first on the first worker, one for each peer in order.
static struct weir_task *mail_task(const struct member *member, uint32_t node) {
	return &member->attempt.crew->workers[0]->tasks[node == 0 ? 0 : node - 1];
}

void member_send(struct member *member, uint32_t node, json_t *message) {
	struct weir_error error;
	if (message == NULL ||
	    (node == member->node && json_array_append(member->attempt.own_mail, message) < 0))
		member_out_of_memory(member);
	else if (node != member->node && mail_send(mail_task(member, node), message, &error) < 0)
		member_fail(member, &error);
	json_decref(message);
}

static void deliver(struct member *member, uint32_t from, json_t *message) {
	const char *report = text_at(message, "report");
	if (message == NULL)
		member_leave(
			member, CLOSE_FAILED, "node %s sent a message that cannot be read",
			node_name(member, from));
	else if (json_object_get(message, "blocked") != NULL)
		watchdog_hear(member, json_object_get(message, "blocked"));
	else if (*report != '\0' && member->node == 0)
		coordinator_take_report(member->attempt.coordinator, from, report, message);
	else if (from == 0)
		orders_take(member, text_at(message, "order"), message);
	json_decref(message);
}

bool messages_deliver(struct member *member) {
	struct attempt *attempt = &member->attempt;
	bool any = false;
	uint32_t from = 0;
	for (json_t *message;
	     member->phase < MEMBER_LEAVING && mail_receive(&attempt->crew->mail, &from, &message);
	     any = true)
		deliver(member, from, message);
	json_t *own = attempt->own_mail;
	attempt->own_mail = json_array();
	for (size_t i = 0; member->phase < MEMBER_LEAVING && i < json_array_size(own);
	     i++, any = true)
		deliver(member, member->node, json_incref(json_array_get(own, i)));
	json_decref(own);
	return any;
}
