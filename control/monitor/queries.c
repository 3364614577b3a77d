// Answers the commands that only look at a job. They come through the control socket, which only
// the job's owner can reach, so these answers alone may name keys.
#include "control/monitor/monitor.h"
#include "control/monitor/views.h"

// This runs on the control thread, so an answer must stay small.
#define ROWS_MAX 256

static json_t *answer_top(struct controller *controller, const struct control_request *request) {
	const struct metrics *metrics = monitor_of(controller)->published;
	struct selection selection;
	struct weir_error error;
	if (selection_parse(
		    controller_job(controller), request->list, request->stage, request->sort,
		    &selection, &error) < 0)
		return error_answer(error.text);
	selection.offset = request->offset;
	selection.limit = min_u64(request->limit, ROWS_MAX);
	json_t *view = view_job(metrics, true);
	if (selection.group == &channel_group)
		monitor_want_channels(controller);
	if (selection.group != &channel_group || metrics_has_channels(metrics))
		json_object_set_new(view, "list", view_list(metrics, &selection));
	return view;
}

json_t *monitor_answer(struct controller *controller, const struct control_request *request) {
	if (request->type == REQUEST_CHECKPOINTS) {
		struct history history = monitor_checkpoints(controller);
		json_t *entries = history_to_json(&history, history.count, true);
		history_free(&history);
		return json_pack("{so}", "checkpoints", entries);
	}
	if (request->type == REQUEST_DIAGNOSIS)
		return view_diagnosis(monitor_of(controller)->published, true);
	return answer_top(controller, request);
}
