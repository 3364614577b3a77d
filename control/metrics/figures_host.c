// Workers, and their links to other nodes.
#include "control/metrics/figures.h"

#include <math.h>

// clang-format off
#define WORKER_FIGURES(X) \
	X(USEFUL_TIME, "useful_seconds_total", COUNTER, "Time taking in frames or running tasks") \
	X(PREEMPTED_TIME, "preempted_seconds_total", COUNTER, "Time that others had its CPU") \
	X(USEFUL, "useful_ratio", RATIO, "Useful share of the last second") \
	X(PREEMPTED, "preempted_ratio", RATIO, "Preempted share of the last second") \
	X(MBUFS, "mempool_mbufs", AMOUNT, "The size of its mempool") \
	X(MEMPOOL, "mempool_usage_ratio", RATIO, "Its mbufs in use")

#define LINK_FIGURES(X) \
	X(SENT, "frames_sent_total", COUNTER, "Data frames sent, resends included") \
	X(RESENT, "frames_resent_total", COUNTER, "Data frames sent again") \
	X(RECEIVED, "frames_received_total", COUNTER, "Data frames received") \
	X(WAIT_TIME, "wait_seconds_total", COUNTER, "Tasks' time waiting for room on its channels") \
	X(SENT_RATE, "frames_sent_per_second", RATE, "") \
	X(LOSS, "resent_ratio", RATIO, "Resends among the frames of the last second") \
	X(ROUND_TRIP, "round_trip_seconds", RATIO, "Smoothed round trip") \
	X(ROUND_TRIP_MIN, "round_trip_min_seconds", RATIO, "Shortest round trip") \
	X(WINDOW, "window_frames", AMOUNT, "Congestion window")
// clang-format on
DEFINE_FIGURES(worker_figures, WORKER_FIGURES);
DEFINE_FIGURES(link_figures, LINK_FIGURES);

static uint32_t count_workers(const struct picture *picture) {
	return picture->roster->job->worker_count;
}

static void read_worker(struct span span, uint32_t id, struct item_figures *item) {
	const struct plan *plan = span.picture->roster->plan;
	uint32_t node = 0;
	while (id >= plan->first_worker[node + 1])
		node++;
	id -= plan->first_worker[node];
	struct change change = span_change(span, node, TABLE_WORKERS, id);
	*item = (struct item_figures){
		{{"node", plan->job->nodes[node].name}, {"worker", NULL, id}},
		{[USEFUL_TIME] = change_level(change, WORKER_USEFUL) / SECOND,
	         [PREEMPTED_TIME] = change_level(change, WORKER_PREEMPTED) / SECOND,
	         [USEFUL] = fmin(change_share(change, WORKER_USEFUL), 1),
	         [PREEMPTED] = fmin(change_share(change, WORKER_PREEMPTED), 1),
	         [MBUFS] = change_level(change, WORKER_MBUFS),
	         [MEMPOOL] = ratio_of(
			 change_level(change, WORKER_MBUFS_USED),
			 change_level(change, WORKER_MBUFS))},
		.drops = change.after + WORKER_DROPS};
}

static uint32_t links_of(const struct picture *picture, uint32_t node) {
	const struct reading *reading = picture->readings[node][0];
	return reading != NULL ? reading->rows[TABLE_LINKS] : 0;
}

static uint32_t count_links(const struct picture *picture) {
	uint32_t count = 0;
	for (uint32_t node = 0; node < picture->roster->job->node_count; node++)
		count += links_of(picture, node);
	return count;
}

static void read_link(struct span span, uint32_t id, struct item_figures *item) {
	const struct node *nodes = span.picture->roster->job->nodes;
	uint32_t node = 0;
	for (; id >= links_of(span.picture, node); node++)
		id -= links_of(span.picture, node);
	struct change change = span_change(span, node, TABLE_LINKS, id);
	*item = (struct item_figures){
		{{"node", nodes[node].name},
	         {"worker", NULL, change.after[LINK_WORKER]},
	         {"peer_node", nodes[change.after[LINK_PEER_NODE]].name},
	         {"peer_worker", NULL, change.after[LINK_PEER_WORKER]}},
		{[SENT] = change_level(change, LINK_SENT),
	         [RESENT] = change_level(change, LINK_RESENT),
	         [RECEIVED] = change_level(change, LINK_RECEIVED),
	         [WAIT_TIME] = change_level(change, LINK_WAITED) / SECOND,
	         [SENT_RATE] = change_rate(change, LINK_SENT),
	         [LOSS] = ratio_of(
			 change_amount(change, LINK_RESENT), change_amount(change, LINK_SENT)),
	         [ROUND_TRIP] = change_level(change, LINK_ROUND_TRIP) / SECOND,
	         [ROUND_TRIP_MIN] = change_level(change, LINK_ROUND_TRIP_MIN) / SECOND,
	         [WINDOW] = change_level(change, LINK_WINDOW) / SHARE_UNIT},
		.drops = change.after + LINK_DROPS};
}

const struct subject worker_subject = {
	"worker", "workers", worker_figures, COUNT_OF(worker_figures), count_workers, read_worker};
const struct subject link_subject = {"link",      "links",  link_figures, COUNT_OF(link_figures),
                                     count_links, read_link};
