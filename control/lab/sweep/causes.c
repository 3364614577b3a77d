// What may explain a sweep's results: noise, and the events that the CPU has counted.
#include "control/base/json.h"
#include "control/lab/sweep/report.h"
#include "control/lab/usage.h"

#include <math.h>

// An event is named as a cause if a cell has this many times as much of it as the best, and at
// least this much more for each frame.
#define CAUSE_RATIO_MIN 1.2
#define CAUSE_EXTRA_MIN 0.01
#define CAUSE_CHANCE 0.05

static const json_t *result_of(const struct sweep_cell *cell, uint32_t round) {
	return json_object_get(cell->runs[round], "result");
}

static struct cell_values event_values(const struct sweep_cell *cell, enum thread_event event) {
	const struct text_line key = usage_event_key(event);
	struct cell_values all = {0};
	for (uint32_t round = 0; round < SWEEP_REPEATS_MAX; round++)
		if (json_is_number(json_object_get(result_of(cell, round), key.text)))
			all.values[all.count++] = number_at(result_of(cell, round), key.text);
	return all;
}

void causes_summarise(struct report *report, struct sweep_cell *cell) {
	for (uint32_t round = 0, run = 0; round < SWEEP_REPEATS_MAX; round++) {
		if (cell->runs[round] == NULL)
			continue;
		const json_t *noise = json_object_get(result_of(cell, round), "noise");
		cell->noisy[run++] = true_at(noise, "noisy");
		cell->noisy_runs += true_at(noise, "noisy");
		report->noise_runs += json_is_boolean(json_object_get(noise, "noisy"));
		report->cpu_lost = fmax(report->cpu_lost, number_at(noise, "cpu_lost"));
		report->has_events |=
			json_object_get(result_of(cell, round), usage_event_key(0).text) != NULL;
	}
	report->noisy_runs += cell->noisy_runs;
	for (int event = 0; event < THREAD_EVENTS; event++) {
		struct cell_values all = event_values(cell, event);
		cell->events[event] =
			all.count > 0 ? estimate_median(all.values, all.count).median : -1;
	}
}

void causes_explain(struct sweep_cell *cell, const struct sweep_cell *best) {
	for (int event = 0; event < THREAD_EVENTS; event++) {
		const double own = cell->events[event], least = best->events[event];
		// A worker that waits still runs instructions, so any slower cell has more of them.
		if (event == EVENT_INSTRUCTIONS || least < 0 || own < least * CAUSE_RATIO_MIN ||
		    own < least + CAUSE_EXTRA_MIN)
			continue;
		const struct cell_values owns = event_values(cell, event),
					 bests = event_values(best, event);
		const size_t used = strlen(cell->cause);
		if (cells_p_value(&owns, &bests) <= CAUSE_CHANCE)
			snprintf(
				cell->cause + used, sizeof(cell->cause) - used, "%smore %.20s",
				used > 0 ? " and " : "", usage_event_label(event).text);
	}
}

bool causes_counted(const struct report *report, enum thread_event event) {
	EACH_CELL (cell, report->sweep)
		if (cell->events[event] >= 0)
			return true;
	return false;
}
