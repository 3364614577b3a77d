#include "drivers/connectors/spool/retry.h"

#include "dataplane/base/error.h"
#include "dataplane/base/log.h"
#include "dataplane/base/units.h"

#define PAUSE_FIRST (50 * MILLISECOND)
#define PAUSE_MAX (2 * SECOND)

enum { RETRIES_UNREACHED = 6, FAILURES_PER_WARNING = 15 };

int retry_pause(
	struct weir_task *task, struct weir_endpoint *endpoint, uint32_t *failures, bool reached) {
	const struct weir_task_info *info = weir_task_info(task);
	struct weir_error *error = weir_task_error(task);
	uint64_t limit = weir_option_integer(info->stage, "max-retries");
	if (!reached && info->run->epoch == 1 && !weir_option_given(info->stage, "max-retries"))
		limit = RETRIES_UNREACHED;
	if (*failures >= limit)
		return error_prefix(
			error, "gave up after %u %s (max-retries)", *failures,
			*failures == 1 ? "retry" : "retries");
	// The first failure is most often a connection that was closed while idle.
	log_line(
		*failures % FAILURES_PER_WARNING == 1 ? LOG_WARNING : LOG_DETAIL,
		"stage %s, task %u: %s; trying again", weir_stage_info(info->stage)->name,
		info->index, error->text);
	*error = (struct weir_error){0};
	uint64_t pause = min_u64(PAUSE_FIRST << min_u64((*failures)++, 16), PAUSE_MAX);
	return weir_wait(endpoint, -1, 0, pause);
}
