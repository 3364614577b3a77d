// Connects every pair of workers as a job would, and reports each node's view of the others.
#include "control/base/human.h"
#include "control/base/json.h"
#include "control/base/text.h"
#include "control/cli/commands.h"
#include "control/cli/console.h"
#include "control/cli/launch.h"
#include "control/cli/node.h"
#include "dataplane/base/units.h"

// Long enough for the peers to finish their own search for the largest packet.
#define LINGER (1500 * MILLISECOND)

struct ping {
	const struct arguments *arguments;
	uint64_t settled_at;
	json_t *pairs;
};

static bool is_settled(const struct link *link) {
	return link->report.phase == LINK_UP || link->report.error != LINK_FINE;
}

// The worst of the links between two nodes' workers stands for the pair.
static void add_link(json_t *pair, struct controller *controller, const struct link *link) {
	const struct link_report *report = &link->report;
	bool narrow = report->error == LINK_NARROW;
	if (report->phase != LINK_UP && !narrow) {
		json_object_set(pair, "reachable", json_false());
		json_object_set_new(
			pair, "problem", json_from_text(peers_obstacle(controller, link).text));
		return;
	}
	uint64_t largest =
		(narrow ? report->detail : controller->plan->datagram_max) + PORT_IP_UDP_SIZE;
	double round_trip = (double)counter_get(&report->round_trip_min) / MICROSECOND;
	if (json_object_get(pair, "largest_packet") == NULL ||
	    largest < integer_at(pair, "largest_packet"))
		set_integer(pair, "largest_packet", largest);
	if (round_trip > number_at(pair, "round_trip_us"))
		json_object_set_new(pair, "round_trip_us", json_real(round_trip));
	if (narrow)
		json_object_set_new(
			pair, "problem",
			json_sprintf(
				"MTU problem: network.mtu is %d",
				(int)controller_job(controller)->settings.network.mtu));
}

static json_t *list_pairs(struct controller *controller) {
	json_t *pairs = json_array();
	for (uint32_t node = 0; node < controller_job(controller)->node_count; node++)
		json_array_append_new(
			pairs,
			json_pack(
				"{sssssb}", "from", node_name(controller, controller->node), "to",
				node_name(controller, node), "reachable", true));
	struct link_cursor cursor = {0};
	for (const struct link *link;
	     (link = execution_next_link(controller->attempt.execution, &cursor)) != NULL;)
		add_link(json_array_get(pairs, link->route.node), controller, link);
	json_array_remove(pairs, controller->node);
	return pairs;
}

static uint64_t observe(void *context, struct controller *controller) {
	struct ping *ping = context;
	if (controller->phase != CONTROLLER_CONNECTING)
		return NEVER;
	bool settled = true;
	struct link_cursor cursor = {0};
	for (const struct link *link;
	     (link = execution_next_link(controller->attempt.execution, &cursor)) != NULL;)
		settled &= is_settled(link);
	if (settled && ping->settled_at == 0)
		ping->settled_at = controller->now;
	uint64_t end = settled ? ping->settled_at + LINGER
			       : controller->waiting_since + flag_integer(ping->arguments, "wait");
	if (controller->now < end)
		return end;
	ping->pairs = list_pairs(controller);
	controller_leave(controller, CLOSE_FINISHED, "%s", "");
	return NEVER;
}

static void print_pair(const json_t *pair) {
	printf("%s -> %s: ", text_at(pair, "from"), text_at(pair, "to"));
	if (true_at(pair, "reachable"))
		printf("reachable, round trip %s, largest packet %d bytes",
		       human_duration((uint64_t)(number_at(pair, "round_trip_us") * MICROSECOND))
		               .text,
		       (int)integer_at(pair, "largest_packet"));
	else
		fputs("unreachable", stdout);
	printf("%s%s\n", *text_at(pair, "problem") != '\0' ? ": " : "",
	       ESCAPED(text_at(pair, "problem")));
}

static int run_node(struct job *job, uint32_t node, void *context) {
	struct ping ping = {context};
	struct weir_error error;
	int status = cli_run_node(
		job, node,
		(struct process_options){
			.controller.probe_only = true, .observe = observe, .context = &ping});
	JSON_EACH (pair, ping.pairs) {
		// One line for each pair, so that the output of several nodes can be joined.
		if (!flag_integer(ping.arguments, "json"))
			print_pair(pair);
		else if (json_dumpf(pair, stdout, JSON_REAL_PRECISION(6)) == 0)
			putchar('\n');
		if (json_object_get(pair, "problem") != NULL)
			status = WEIR_FAILED;
	}
	json_decref(ping.pairs);
	return console_finish(status, &error);
}

static int ping(const struct arguments *arguments, struct weir_error *error) {
	struct job_source source = arguments->job;
	source.stages = "[]";
	struct job *job = job_load(&source, error);
	int result = -1;
	if (job != NULL && job->node_count < 2)
		weir_reject(error, "%s has no pair of nodes to check", source.path);
	else if (job != NULL)
		result = launch(
			job, flag_text(arguments, "node"), run_node, (void *)arguments, error);
	job_free(job);
	return result;
}

static const struct weir_option flags[] = {
	FLAG_NODE,
	{"wait", WEIR_DURATION, "10s",
         .help = "How long to wait for the other nodes to run this command"},
	FLAG_JSON,
	{NULL},
};

const struct command ping_command = {
	.name = "ping",
	.usage = "JOB",
	.help = "Check every pair of nodes: reachable, round trip, largest packet",
	.flags = flags,
	.run = ping,
};
