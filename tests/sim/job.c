// The job file of a simulated cluster.
#include "control/job/operators.h"
#include "tests/sim/sim.h"
#include "tests/sim/workload.h"

#include <criterion/criterion.h>
#include <stdio.h>

#define OPERATORS_MAX 64

struct job *sim_load_job(
	uint32_t nodes, uint32_t workers, const char *stages, const char *settings,
	const struct weir_operator *const *operators) {
	const struct weir_operator *all[OPERATORS_MAX] = {0};
	const struct weir_operator *const *lists[] = {
		builtin_operators, workload_operators, operators};
	size_t count = 0;
	for (size_t list = 0; list < COUNT_OF(lists); list++)
		for (size_t i = 0; lists[list] != NULL && lists[list][i] != NULL; i++)
			all[count++] = lists[list][i];
	char *text = NULL;
	size_t size = 0;
	FILE *file = open_memstream(&text, &size);
	fputs("name: sim\nnodes:\n", file);
	for (uint32_t i = 0; i < nodes; i++)
		fprintf(file, "- {name: n%u, address: 10.0.%u.%u/16, workers: %u}\n", i, i / 250,
		        i % 250 + 1, workers);
	fprintf(file, "stages: [%s]\nsettings: {security.trusted-network: true, %s}\n", stages,
	        settings);
	fclose(file);
	struct weir_error error;
	struct job *job = job_load(&(struct job_source){.text = text, .operators = all}, &error);
	cr_assert(
		job != NULL && job_inspect(job, EVERY_NODE, &error) == 0, "%s in\n%s", error.text,
		text);
	free(text);
	return job;
}
