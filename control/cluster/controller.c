// A node's attempts: building an execution, running it step by step, and tearing it down.
#include "control/cluster/controller.h"

#include "control/cluster/coordinator.h"
#include "dataplane/base/error.h"
#include "dataplane/base/units.h"

#include <stdarg.h>
#include <stdlib.h>

// How long a node stays to see its close frame acknowledged. A retry can wait less, because
// the next attempt's handshake tells the peers as well.
#define LINGER (300 * MILLISECOND)
#define RETRY_LINGER (20 * MILLISECOND)

struct controller *controller_new(
	const struct plan *plan, uint32_t node, struct platform *platform,
	struct observer *observer, const struct controller_options *options,
	struct weir_error *error) {
	struct controller *controller = observer != NULL ? malloc(sizeof(*controller)) : NULL;
	if (controller == NULL) {
		if (observer != NULL)
			observer->free(observer);
		error_no_memory(error);
		return NULL;
	}
	*controller = (struct controller){plan, node, platform, *options, .observer = observer};
	return controller;
}

// The tasks of an attempt that has ended. Closing them calls operators and joins their threads.
struct teardown {
	struct work_item work_item;
	struct execution *execution; // may be NULL
	struct watchdog watchdog;
};

// This is also the work item's `done` callback, where it does something only if `work` never ran.
static void close_tasks(struct work_item *work_item) {
	struct teardown *teardown = (struct teardown *)work_item;
	if (!watchdog_abandon(&teardown->watchdog, teardown->execution))
		execution_free(teardown->execution);
	teardown->execution = NULL;
}

static int close_tasks_work(struct work_item *work_item, struct weir_error *error) {
	(void)error;
	close_tasks(work_item);
	return 0;
}

// Stops the workers and clears the attempt. Returns the work that remains.
static struct teardown end_attempt(struct controller *controller) {
	struct attempt *attempt = &controller->attempt;
	const struct teardown teardown = {
		{.work = close_tasks_work, close_tasks}, attempt->execution, attempt->watchdog};
	if (attempt->execution != NULL)
		controller->platform->stop(controller->platform);
	writes_free(attempt);
	coordinator_free(attempt->coordinator);
	free(attempt->watchdog.logged_turns);
	*attempt = (struct attempt){0};
	return teardown;
}

void controller_free(struct controller *controller) {
	if (controller == NULL)
		return;
	struct teardown teardown = end_attempt(controller);
	close_tasks(&teardown.work_item);
	history_free(&controller->history);
	controller->observer->free(controller->observer);
	free(controller);
}

static void begin_attempt(struct controller *controller) {
	struct attempt *attempt = &controller->attempt;
	struct weir_error error;
	controller->phase = CONTROLLER_CONNECTING;
	attempt->execution = execution_new(
		controller->plan, controller->node, controller->attempt_number,
		controller->options.probe_only, controller->platform, &error);
	if (attempt->execution == NULL) {
		controller_fail(controller, &error);
		return;
	}
	controller->platform->start(controller->platform, attempt->execution->workers);
	const struct job *job = controller_job(controller);
	attempt->watchdog.logged_turns =
		calloc(task_number(job, job->stage_count, 1), sizeof(uint32_t));
	attempt->chains = calloc(attempt->execution->task_count + 1, sizeof(*attempt->chains));
	if (attempt->chains == NULL || attempt->watchdog.logged_turns == NULL ||
	    (controller->node == 0 && (attempt->coordinator = coordinator_new(controller)) == NULL))
		controller_out_of_memory(controller);
}

static void set_outcome(struct controller *controller, enum close_reason reason, const char *text) {
	(reason == CLOSE_REJECTED ? weir_reject : weir_fail)(&controller->outcome, "%s", text);
	controller->close_frame = (struct wire_close){reason, controller->attempt_number};
	memcpy(controller->close_frame.text, text,
	       strnlen(text, sizeof(controller->close_frame.text) - 1));
}

void controller_leave(
	struct controller *controller, enum close_reason reason, const char *format, ...) {
	if (controller->phase >= CONTROLLER_LEAVING)
		return;
	char text[sizeof(controller->outcome.text)];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	set_outcome(controller, reason, text);
	controller->close_frame_sent = controller->close_frame;
	if (controller->phase == CONTROLLER_RUNNING)
		controller->waiting_since = controller->now;
	controller->phase = CONTROLLER_LEAVING;
	controller->attempt.leave_by =
		controller->now + (reason == CLOSE_RETRY ? RETRY_LINGER : LINGER);
	const struct execution *execution = controller->attempt.execution;
	for (uint32_t i = 0; execution != NULL && i < execution->worker_count; i++)
		execution->workers[i]->orders.close_frame = &controller->close_frame_sent;
	if (execution != NULL)
		execution_ring(execution);
}

void controller_end(struct controller *controller, enum close_reason reason, const char *text) {
	if (controller->phase == CONTROLLER_LEAVING &&
	    controller->close_frame.reason == CLOSE_RETRY)
		set_outcome(controller, reason, text);
	else
		controller_leave(controller, reason, "%s", text);
}

void controller_fail(struct controller *controller, const struct weir_error *error) {
	enum close_reason reason = error->fault == WEIR_REJECTED ? CLOSE_REJECTED : CLOSE_FAILED;
	if (controller_job(controller)->node_count == 1)
		controller_leave(controller, reason, "%s", error->text);
	else
		controller_leave(
			controller, reason, "%s (on node %s)", error->text,
			node_name(controller, controller->node));
}

void controller_out_of_memory(struct controller *controller) {
	struct weir_error error;
	error_no_memory(&error);
	controller_fail(controller, &error);
}

void controller_restore_stats(struct controller *controller, const struct log_record *record) {
	controller->restarts = record->run.restarts;
	if (controller->history.count == 0) {
		history_free(&controller->history);
		controller->history =
			history_from_json(record->history, controller_job(controller));
	}
	controller->observer->restore_totals(controller, record->samples);
}

void controller_submit(struct controller *controller, struct work_item *work_item, size_t size) {
	struct work_item *copy = malloc(size);
	work_item->controller = controller;
	if (copy == NULL) {
		work_item->result = error_no_memory(&work_item->error);
		controller_fail(controller, &work_item->error);
		work_item->done(work_item);
		return;
	}
	controller->work_items++;
	controller->platform->submit(controller->platform, memcpy(copy, work_item, size));
}

bool controller_awaits_only_work_items(const struct controller *controller) {
	return controller->phase == CONTROLLER_LEAVING &&
		controller->close_frame.reason != CLOSE_RETRY && watchdog_all_halted(controller);
}

static uint64_t leave(struct controller *controller) {
	if (controller->now < controller->attempt.leave_by && !peers_all_closed(controller))
		return controller->attempt.leave_by;
	if (controller->work_items > 0 || !watchdog_all_halted(controller))
		return NEVER;
	if (!controller->closing) {
		controller->closing = true;
		struct teardown teardown = end_attempt(controller);
		controller_submit(controller, &teardown.work_item, sizeof(teardown));
		controller->observer->attempt_ended(controller);
	}
	if (controller->work_items > 0)
		return NEVER;
	controller->closing = false;
	if (controller->close_frame.reason != CLOSE_RETRY) {
		controller->phase = CONTROLLER_OVER;
		return NEVER;
	}
	controller->phase = CONTROLLER_NEW;
	commands_end_attempt(controller);
	return controller->now;
}

static uint64_t take_part(struct controller *controller) {
	// Messages come first, because one may have been sent just before a close frame.
	dispatch_messages(controller);
	uint64_t due = peers_watch(controller);
	do {
		if (controller->phase < CONTROLLER_LEAVING)
			due = min_u64(due, reports_poll(controller));
		if (controller->phase < CONTROLLER_LEAVING &&
		    controller->attempt.coordinator != NULL)
			due = min_u64(due, coordinator_poll(controller->attempt.coordinator));
	} while (dispatch_messages(controller));
	return min_u64(due, commands_poll(controller));
}

uint64_t controller_step(struct controller *controller, uint64_t now) {
	controller->now = now;
	if (controller->waiting_since == 0)
		controller->waiting_since = now;
	for (struct mpsc_node *queue_node;
	     (queue_node = mpsc_pop(&controller->platform->finished)) != NULL;) {
		struct work_item *work_item = OWNER(queue_node, struct work_item, queue_node);
		controller->work_items--;
		work_item->done(work_item);
		free(work_item);
	}
	if (controller->phase == CONTROLLER_NEW)
		begin_attempt(controller);
	uint64_t due = controller->phase < CONTROLLER_LEAVING ? take_part(controller) : NEVER;
	uint64_t look_at = watchdog_poll(controller);
	if (controller->phase == CONTROLLER_LEAVING)
		due = leave(controller);
	return min_u64(due, look_at);
}
