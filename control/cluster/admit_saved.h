// Lets a connector compare its saved entries with its server before the start claims the checkpoint
// log. A start that names the wrong server then leaves a running job of the same name alone.
#pragma once

#include "control/cluster/controller.h"
#include "control/cluster/message.h"

// Calls the stage's `admit_saved`, if it has one, for an ORDER_CHECK. Blocks.
int admit_saved(
	const struct controller *controller, const struct weir_stage *stage,
	const struct message *order, struct weir_error *error);
