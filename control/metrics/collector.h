// Takes a sample of this node's counters on the control thread. It only loads counters that the
// workers publish, so it never makes a worker wait.
#pragma once

#include "control/cluster/controller.h"
#include "control/metrics/task_index.h"

// `previous` is the node's previous sample in this attempt, or NULL. The caller adds the details.
// NULL when out of memory.
struct sample *collect_sample(
	const struct controller *controller, const struct task_index *index,
	const struct sample *previous, bool with_channels);
