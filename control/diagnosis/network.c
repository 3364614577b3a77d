// Senders that wait while their receivers have time to spare are waiting for a link.
#include "control/base/json.h"
#include "control/diagnosis/inquiry.h"

#define LINK_WAIT_MIN 0.2
#define RECEIVERS_IDLE 0.3
#define RECEIVERS_SLACK 0.6
#define LOSSY 0.005
#define LOSSY_UNHELD 0.01 // to be worth a word when nothing is held back
#define RESENDS_MIN 10
#define BROADCAST_WIDE 4
// A worker that is this busy moving frames, or short of CPU, is the limit rather than the link.
#define WORKER_FULL 0.6
#define WORKER_ACTIVE 0.15
#define WORKER_CROWDED 0.75
#define TIME_SLICES (30 * MILLISECOND) // what waiting for a CPU can add to a round trip

#define LOSS_ADVICE \
	"Look for a bad cable or transceiver, a switch port that drops, and rx_missed_errors in " \
	"the receiver's NIC counters; `weir ping` tests each pair of nodes."

// Frames from one node to another, over all their links.
struct traffic {
	double sent;
	double resent;
};

// Adds to `traffic`, which is by peer node.
static void add_traffic(struct span span, uint32_t node, struct traffic *traffic) {
	for (uint32_t row = 0; picture_row(span.picture, node, TABLE_LINKS, row) != NULL; row++) {
		struct change link = span_change(span, node, TABLE_LINKS, row);
		traffic[link.after[LINK_PEER_NODE]].sent += change_amount(link, LINK_SENT);
		traffic[link.after[LINK_PEER_NODE]].resent += change_amount(link, LINK_RESENT);
	}
}

static struct traffic traffic_between(struct span span, uint32_t node, uint32_t peer) {
	struct traffic traffic[NODES_MAX] = {0};
	add_traffic(span, node, traffic);
	return traffic[peer];
}

static double loss_of(struct traffic traffic) {
	return traffic.resent >= RESENDS_MIN ? traffic.resent / traffic.sent : 0;
}

// The link on which the tasks of the sender's worker wait most.
static struct change awaited_link(const struct inquiry *inquiry, const struct roster_task *sender) {
	struct change worst = span_change(inquiry->window, sender->node, TABLE_LINKS, UINT32_MAX);
	for (uint32_t row = 0;
	     picture_row(inquiry->picture, sender->node, TABLE_LINKS, row) != NULL; row++) {
		struct change link = span_change(inquiry->window, sender->node, TABLE_LINKS, row);
		if (link.after[LINK_WORKER] == sender->stage->places[sender->index].worker &&
		    change_share(link, LINK_WAITED) > change_share(worst, LINK_WAITED))
			worst = link;
	}
	return worst;
}

static double waiting_on_links(const struct inquiry *inquiry, uint32_t node) {
	double share = 0;
	for (uint32_t row = 0; picture_row(inquiry->picture, node, TABLE_LINKS, row) != NULL; row++)
		share += change_share(
			span_change(inquiry->window, node, TABLE_LINKS, row), LINK_WAITED);
	return share;
}

static bool
is_spent(const struct inquiry *inquiry, uint32_t node, uint32_t worker, uint64_t round_trip) {
	struct change change = span_change(inquiry->window, node, TABLE_WORKERS, worker);
	double useful = change_share(change, WORKER_USEFUL);
	double preempted = preempted_share(inquiry, node, worker);
	return useful >= WORKER_FULL ||
		(useful >= WORKER_ACTIVE && useful + preempted >= WORKER_CROWDED) ||
		(preempted >= STARVED && round_trip < TIME_SLICES);
}

static void name_link(json_t *finding, const struct job *job, uint32_t from, uint32_t to) {
	json_object_set_new(
		finding, "link",
		json_pack("{ssss}", "from", job->nodes[from].name, "to", job->nodes[to].name));
}

static void blame_broadcast(struct inquiry *inquiry, const struct edge *edge) {
	const struct stage_load *from = load_of(inquiry, edge->from);
	if (edge->exchange != WEIR_BROADCAST || edge->to->info.parallelism < BROADCAST_WIDE)
		return;
	inquiry_find(
		inquiry, CAUSE_FAN_OUT, from->most_held, from->most_held->node,
		json_sprintf(
			"%s sends each record to all %u tasks of %s, more than the network "
			"carries.",
			edge->from->info.name, edge->to->info.parallelism, edge->to->info.name),
		json_string("Partition the stream instead, or broadcast it to fewer tasks."));
}

bool blame_network(struct inquiry *inquiry, const struct edge *edge, double busy) {
	const struct stage_load *from = load_of(inquiry, edge->from);
	const struct roster_task *sender = from->most_held;
	struct change link = awaited_link(inquiry, sender);
	if (change_share(link, LINK_WAITED) == 0 ||
	    waiting_on_links(inquiry, sender->node) < LINK_WAIT_MIN)
		return false;
	uint32_t peer = link.after[LINK_PEER_NODE];
	double loss = loss_of(traffic_between(inquiry->window, sender->node, peer));
	bool for_acks = edge_rate(inquiry->window, edge, EDGE_NETWORK_WAIT) >
		edge_rate(inquiry->window, edge, EDGE_CREDIT_WAIT);
	if (loss < LOSSY &&
	    (busy >= (for_acks ? RECEIVERS_SLACK : RECEIVERS_IDLE) ||
	     is_spent(
		     inquiry, sender->node, link.after[LINK_WORKER], link.after[LINK_ROUND_TRIP]) ||
	     is_spent(inquiry, peer, link.after[LINK_PEER_WORKER], link.after[LINK_ROUND_TRIP])))
		return false;
	blame_fan_out(inquiry, edge->from);
	if (loss < LOSSY)
		blame_broadcast(inquiry, edge);
	const struct job *job = inquiry->job;
	json_t *evidence = json_sprintf(
		"The path from %s to %s is %s: %.1f%% of its frames are sent again, and its round "
		"trip is %s (%s at best). %s is backpressured %.0f%% of the time at %s, while %s "
		"works only %.0f%%.",
		job->nodes[sender->node].name, job->nodes[peer].name,
		loss >= LOSSY      ? "lossy"
			: for_acks ? "saturated"
				   : "too long for the buffers",
		100 * loss, human_duration(link.after[LINK_ROUND_TRIP]).text,
		human_duration(link.after[LINK_ROUND_TRIP_MIN]).text, edge->from->info.name,
		100 * from->held,
		human_bit_rate(8 * edge_rate(inquiry->window, edge, EDGE_BYTES)).text,
		edge->to->info.name, 100 * busy);
	const char *advice = loss >= LOSSY ? LOSS_ADVICE " A full queue on the way also drops."
		: for_acks
		? "Send less (aggregate before the exchange), raise network.mtu, or use "
		  "a faster path; `weir bench raw` shows what this one carries."
		: "Senders use up their credit within a round trip. Raise buffers.floating "
		  "or buffers.memory.";
	name_link(
		inquiry_find(
			inquiry, CAUSE_NETWORK, sender, sender->node, evidence,
			json_string(advice)),
		job, sender->node, peer);
	return true;
}

static bool is_steady(const struct inquiry *inquiry, uint32_t node, uint32_t peer) {
	EACH_SLICE(span, inquiry)
	if (traffic_between(span, node, peer).resent == 0)
		return false;
	return true;
}

// Of the first edge that joins the two nodes. NULL if only mail passes between them.
static const struct roster_task *
sender_between(const struct inquiry *inquiry, uint32_t node, uint32_t peer) {
	const struct plan *plan = inquiry->roster->plan;
	for (const struct edge *edge = plan->edges; edge < plan->edges + plan->edge_count; edge++)
		if (stage_runs_on(edge->to, peer))
			EACH_TASK(task, inquiry->roster, edge->from)
	if (task->node == node)
		return task;
	return NULL;
}

void examine_loss(struct inquiry *inquiry) {
	const struct job *job = inquiry->job;
	for (size_t i = 0; i < json_array_size(inquiry->findings); i++)
		if (text_at_is(json_array_get(inquiry->findings, i), "cause", CAUSE_NETWORK))
			return;
	double worst = LOSSY_UNHELD;
	uint32_t from = 0;
	uint32_t to = 0;
	for (uint32_t node = 0; job->node_count > 1 && node < job->node_count; node++) {
		struct traffic traffic[NODES_MAX] = {0};
		add_traffic(inquiry->window, node, traffic);
		for (uint32_t peer = 0; peer < job->node_count; peer++) {
			if (loss_of(traffic[peer]) <= worst || !is_steady(inquiry, node, peer))
				continue;
			worst = loss_of(traffic[peer]);
			from = node;
			to = peer;
		}
	}
	if (from == to)
		return;
	name_link(
		inquiry_find(
			inquiry, CAUSE_NETWORK, sender_between(inquiry, from, to), from,
			json_sprintf(
				"The path from %s to %s is lossy: %.1f%% of its frames are sent "
				"again, which costs latency and bandwidth.",
				job->nodes[from].name, job->nodes[to].name, 100 * worst),
			json_string(LOSS_ADVICE)),
		job, from, to);
}
