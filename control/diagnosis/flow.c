// Starts at each stage that is backpressured all through the window, and follows the edges on which
// it waits until it comes to a stage that works instead of waiting, or to a link.
#include "control/diagnosis/inquiry.h"

#define EDGE_SHARE 0.1 // of a stage's waiting, for an edge to be followed
#define PASSES_ON 0.3  // a stage that waits this much, in tasks, is itself held up
#define WORKS_SOME 0.3

static bool follow_stage(struct inquiry *inquiry, const struct weir_stage *stage);

// The receivers may be cheap, and starved by another stage on their worker.
static const struct weir_stage *
hog_beside(const struct inquiry *inquiry, const struct roster_task *task) {
	const double *shares = inquiry->shares + task->worker * inquiry->job->stage_count;
	for (uint32_t i = 0; i < inquiry->job->stage_count; i++)
		if (shares[i] >= WORKS_HARD && inquiry->job->stages[i].info.input_count > 0)
			return &inquiry->job->stages[i];
	return NULL;
}

static bool follow_edge(struct inquiry *inquiry, const struct edge *edge) {
	const struct stage_load *to = load_of(inquiry, edge->to);
	double work = to->core > to->hardest_load.own ? to->core : to->hardest_load.own;
	if (work < WORKS_HARD && to->held_sum >= PASSES_ON && follow_stage(inquiry, edge->to))
		return true;
	if (work < WORKS_HARD && to->held < PASSES_ON && blame_network(inquiry, edge, work))
		return true;
	if (work >= WORKS_SOME)
		return blame_stage(inquiry, edge->to, edge->from);
	const struct weir_stage *hog = hog_beside(inquiry, to->hardest);
	return hog != NULL && hog != edge->from && blame_stage(inquiry, hog, edge->from);
}

static double waiting_on(const struct inquiry *inquiry, const struct edge *edge) {
	return (edge_rate(inquiry->window, edge, EDGE_CREDIT_WAIT) +
	        edge_rate(inquiry->window, edge, EDGE_NETWORK_WAIT)) /
		SECOND;
}

// Takes the edges in the order of their waits, so that the worst root comes first.
static bool follow_stage(struct inquiry *inquiry, const struct weir_stage *stage) {
	const struct plan *plan = inquiry->roster->plan;
	struct stage_load *load = load_of(inquiry, stage);
	if (load->outcome != STAGE_UNSEEN)
		return load->outcome == STAGE_EXPLAINED;
	load->outcome = STAGE_CLEARED;
	bool followed[STAGES_MAX] = {0};
	for (;;) {
		const struct edge *worst = NULL;
		double most = EDGE_SHARE * load->held_sum;
		for (const struct edge *edge = plan->edges; edge < plan->edges + plan->edge_count;
		     edge++) {
			double waiting = edge->from == stage && !followed[edge->to->info.index]
				? waiting_on(inquiry, edge)
				: 0;
			if (waiting > most) {
				worst = edge;
				most = waiting;
			}
		}
		if (worst == NULL)
			return load->outcome == STAGE_EXPLAINED;
		followed[worst->to->info.index] = true;
		if (follow_edge(inquiry, worst))
			load->outcome = STAGE_EXPLAINED;
	}
}

// The input that is backpressured most, if any is throughout.
static const struct weir_stage *
held_input(const struct inquiry *inquiry, const struct weir_stage *stage) {
	const struct weir_stage *most = NULL;
	for (uint32_t i = 0; i < stage->info.input_count; i++) {
		const struct weir_stage *input = stage->info.inputs[i].stage;
		const struct stage_load *load = load_of(inquiry, input);
		if (load->always_held &&
		    (most == NULL || load->held > load_of(inquiry, most)->held))
			most = input;
	}
	return most;
}

void examine_flow(struct inquiry *inquiry) {
	const struct weir_stage *stages = inquiry->job->stages;
	// Large buffers can hide a slow stage from its senders for long, or for all of their input.
	// Of two that work flat out, the later one falls behind what the earlier lets through.
	for (uint32_t i = inquiry->job->stage_count; i-- > 0;)
		if (inquiry->stages[i].always_swamped)
			blame_stage(inquiry, &stages[i], held_input(inquiry, &stages[i]));
	for (uint32_t i = 0; i < inquiry->job->stage_count; i++)
		if (inquiry->stages[i].always_held)
			follow_stage(inquiry, &stages[i]);
}
