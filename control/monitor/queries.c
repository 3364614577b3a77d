// Answers the commands that only look at a job. They come through the control socket, which only
// the job's owner can reach, so these answers alone may name keys.
#include "control/base/json.h"
#include "control/base/text.h"
#include "control/monitor/monitor.h"
#include "control/monitor/views.h"

// This runs on the control thread, so an answer must stay small.
#define ROWS_MAX 256

static json_t *answer_top(struct controller *controller, const json_t *request) {
	const struct metrics *metrics = monitor_of(controller)->published;
	struct selection selection;
	struct weir_error error;
	if (selection_parse(
		    controller_job(controller), text_at(request, "list"),
		    json_string_value(json_object_get(request, "stage")),
		    json_string_value(json_object_get(request, "sort")), &selection, &error) < 0)
		return json_pack("{so}", "error", json_from_text(error.text));
	selection.offset = integer_at(request, "offset");
	selection.limit = min_u64(integer_at(request, "limit"), ROWS_MAX);
	json_t *view = view_job(metrics, true);
	if (selection.group == &channel_group)
		monitor_want_channels(controller);
	if (selection.group != &channel_group || metrics_has_channels(metrics))
		json_object_set_new(view, "list", view_list(metrics, &selection));
	return view;
}

json_t *monitor_answer(struct controller *controller, const json_t *request) {
	if (text_at_is(request, "ask", "checkpoints")) {
		struct history history = monitor_checkpoints(controller);
		json_t *entries = history_to_json(&history, history.count, true);
		history_free(&history);
		return json_pack("{so}", "checkpoints", entries);
	}
	if (text_at_is(request, "ask", "diagnosis"))
		return view_diagnosis(monitor_of(controller)->published, true);
	return text_at_is(request, "ask", "top") ? answer_top(controller, request) : NULL;
}
