// Channels, seen from both ends, and edges as the sum of their channels.
#include "control/metrics/figures.h"

// clang-format off
#define FIGURES(X) \
	X(RECORDS, "records_total", COUNTER, "Records read by the receiver") \
	X(BYTES, "bytes_total", COUNTER, "Bytes read by the receiver") \
	X(CREDIT_TIME, "credit_wait_seconds_total", COUNTER, "Sender's time waiting for the receiver") \
	X(NETWORK_TIME, "network_wait_seconds_total", COUNTER, "Sender's time waiting for the link") \
	X(RECORDS_RATE, "records_per_second", RATE, "") \
	X(BYTES_RATE, "bytes_per_second", RATE, "") \
	X(HELD, "backpressured_ratio", RATIO, "Share of the last second that its senders waited here") \
	X(CREDITS, "credit_frames", AMOUNT, "Frames that the sender may send") \
	X(BACKLOG, "backlog_frames", AMOUNT, "Frames that wait for credit") \
	X(QUEUED, "queued_frames", AMOUNT, "Frames that wait to be read") \
	X(BUFFERS, "buffer_frames", AMOUNT, "The receiver's buffers, exclusive and borrowed") \
	X(USAGE, "usage_ratio", RATIO, "Those buffers in use")
// clang-format on
DEFINE_FIGURES(figures, FIGURES);

static uint32_t channels_of(const struct edge *edge) {
	return edge->from->info.parallelism * edge_width(edge, edge->to);
}

static uint32_t count_channels(const struct picture *picture) {
	uint32_t count = 0;
	for (uint32_t i = 0; i < picture->roster->plan->edge_count; i++)
		count += channels_of(&picture->roster->plan->edges[i]);
	return count;
}

static void read_ends(struct change out, struct change in, double *values) {
	values[RECORDS] = change_level(in, INPUT_RECORDS);
	values[BYTES] = change_level(in, INPUT_BYTES);
	values[CREDIT_TIME] = change_level(out, OUTPUT_CREDIT_WAIT) / SECOND;
	values[NETWORK_TIME] = change_level(out, OUTPUT_NETWORK_WAIT) / SECOND;
	values[RECORDS_RATE] = change_rate(in, INPUT_RECORDS);
	values[BYTES_RATE] = change_rate(in, INPUT_BYTES);
	double held =
		change_share(out, OUTPUT_CREDIT_WAIT) + change_share(out, OUTPUT_NETWORK_WAIT);
	values[HELD] = held < 1 ? held : 1;
	values[CREDITS] = change_level(out, OUTPUT_CREDITS);
	values[BACKLOG] = change_level(out, OUTPUT_BACKLOG);
	values[QUEUED] = change_level(in, INPUT_QUEUED);
	values[BUFFERS] = change_level(in, INPUT_BUFFERS);
	values[USAGE] = ratio_of(values[QUEUED], values[BUFFERS]);
}

// Channels are numbered by edge, then sender, then receiver.
static void read_channel(struct span span, uint32_t id, struct item_figures *item) {
	const struct roster *roster = span.picture->roster;
	const struct edge *edge = roster->plan->edges;
	for (; id >= channels_of(edge); edge++)
		id -= channels_of(edge);
	uint32_t place = id % edge_width(edge, edge->to);
	const struct roster_task *from =
		roster_task(roster, edge->from, id / edge_width(edge, edge->to));
	const struct roster_task *to =
		roster_task(roster, edge->to, edge_peer(edge, from->index, place));
	*item = (struct item_figures){
		{{"from_stage", edge->from->info.name},
	         {"from_task", NULL, from->index},
	         {"from_node", roster->job->nodes[from->node].name},
	         {"to_stage", edge->to->info.name},
	         {"to_task", NULL, to->index},
	         {"to_node", roster->job->nodes[to->node].name}},
		.stages = {edge->from, edge->to}};
	uint32_t input = to->first_input + edge->first_input + edge_place(edge, from->index);
	read_ends(
		span_change(
			span, from->node, TABLE_OUTPUTS,
			from->first_output + edge->first_output + place),
		span_change(span, to->node, TABLE_INPUTS, input), item->values);
}

static uint32_t count_edges(const struct picture *picture) {
	return picture->roster->plan->edge_count;
}

static void read_edge(struct span span, uint32_t id, struct item_figures *item) {
	const struct roster *roster = span.picture->roster;
	const struct edge *edge = &roster->plan->edges[id];
	double *values = item->values;
	*item = (struct item_figures){
		{{"from_stage", edge->from->info.name},
	         {"to_stage", edge->to->info.name},
	         {"exchange", exchange_names[edge->exchange]}},
		.stages = {edge->from, edge->to}};
	for (uint32_t node = 0; node < roster->job->node_count; node++) {
		struct change change = span_change(span, node, TABLE_EDGES, id);
		values[RECORDS] += change_level(change, EDGE_RECORDS);
		values[BYTES] += change_level(change, EDGE_BYTES);
		values[CREDIT_TIME] += change_level(change, EDGE_CREDIT_WAIT) / SECOND;
		values[NETWORK_TIME] += change_level(change, EDGE_NETWORK_WAIT) / SECOND;
	}
	values[RECORDS_RATE] = edge_rate(span, edge, EDGE_RECORDS);
	values[BYTES_RATE] = edge_rate(span, edge, EDGE_BYTES);
	double held = (edge_rate(span, edge, EDGE_CREDIT_WAIT) +
	               edge_rate(span, edge, EDGE_NETWORK_WAIT)) /
		SECOND / edge->from->info.parallelism;
	values[HELD] = held < 1 ? held : 1;
}

const struct subject edge_subject = {"edge", "edges", figures, HELD + 1, count_edges, read_edge};
const struct subject channel_subject = {"channel",         "channels",     figures,
                                        COUNT_OF(figures), count_channels, read_channel};
