// `weir ops`: the operators of this program, and their options.
#include "control/cli/commands.h"
#include "control/cli/help.h"
#include "control/job/value.h"
#include "dataplane/base/units.h"

#include <stdio.h>
#include <string.h>

static const char *kind_of(const struct weir_operator *op) {
	return op->traits & WEIR_SOURCE ? "source" : op->traits & WEIR_SINK ? "sink" : "";
}

static const char *summary_of(const struct weir_operator *op) {
	return op->unavailable != NULL ? op->unavailable : op->help != NULL ? op->help : "";
}

static void describe(const struct weir_operator *op) {
	printf("%s: %s\n\n", op->name, summary_of(op));
	for (size_t i = 0; i < option_count(op->options); i++)
		help_option("", &op->options[i]);
	printf("%sA stage also has name and op, and may have %sparallelism and nodes; see "
	       "weir-job(5).\n",
	       option_count(op->options) > 0 ? "\n" : "",
	       op->traits & WEIR_SOURCE ? "" : "from, exchange, ");
}

static void list(const struct weir_operator *const *operators) {
	size_t width = 0;
	for (const struct weir_operator *const *op = operators; *op != NULL; op++)
		width = max_u64(width, strlen((*op)->name));
	for (const struct weir_operator *const *op = operators; *op != NULL; op++)
		printf("  %-*s  %-7s %s\n", (int)width, (*op)->name, kind_of(*op), summary_of(*op));
	puts("\n`weir ops NAME` lists an operator's options.");
}

static int ops(const struct arguments *arguments, struct weir_error *error) {
	struct nearest nearest = {.typed = arguments->operands[0]};
	if (nearest.typed == NULL) {
		list(arguments->job.operators);
		return 0;
	}
	for (const struct weir_operator *const *op = arguments->job.operators; *op != NULL; op++) {
		if (strcmp((*op)->name, nearest.typed) == 0) {
			describe(*op);
			return 0;
		}
		nearest_offer(&nearest, (*op)->name);
	}
	return reject_unknown(error, "op", &nearest);
}

const struct command ops_command = {
	.name = "ops",
	.usage = "[NAME]",
	.help = "List the operators, or the options of one",
	.run = ops,
};
