#include "control/run/node_choice.h"

#include "control/base/text.h"
#include "control/job/value.h"
#include "dataplane/base/units.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// mpirun comes first, since inside a Slurm allocation its processes have Slurm's variables too.
static const struct launcher {
	const char *rank;
	const char *sizes[3]; // the first that is set counts the processes; ends with NULL
} launchers[] = {
	{"OMPI_COMM_WORLD_RANK", {"OMPI_COMM_WORLD_SIZE"}},
	{"PMI_RANK", {"PMI_SIZE"}},
	{"SLURM_PROCID", {"SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"}},
	{"PMIX_RANK"},
};

static int
by_name(const struct job *job, const char *name, uint32_t *node, struct weir_error *error) {
	struct nearest nearest = {.typed = name};
	for (*node = 0; *node < job->node_count; ++*node) {
		if (strcmp(job->nodes[*node].name, name) == 0)
			return 0;
		nearest_offer(&nearest, job->nodes[*node].name);
	}
	return reject_unknown(error, "node", &nearest);
}

static const struct launcher *find_launcher(void) {
	// A batch script has SLURM_PROCID too, but is not one of srun's tasks.
	bool batch = getenv("SLURM_JOB_ID") != NULL && getenv("SLURM_STEP_ID") == NULL &&
		getenv("SLURM_STEPID") == NULL;
	for (size_t i = 0; i < COUNT_OF(launchers); i++)
		if (getenv(launchers[i].rank) != NULL &&
		    !(batch && strncmp(launchers[i].rank, "SLURM", 5) == 0))
			return &launchers[i];
	return NULL;
}

bool launcher_gave_rank(void) {
	return find_launcher() != NULL;
}

// -1 after an error.
static int64_t read_variable(const char *name, struct weir_error *error) {
	const struct weir_option option = {name, WEIR_INTEGER};
	const char *text = getenv(name);
	struct option_value value = {0};
	return value_parse(&option, text != NULL ? text : "", &value, error) < 0 ? -1
										 : value.integer;
}

static int
by_rank(const struct job *job, const struct launcher *launcher, uint32_t *node,
        struct weir_error *error) {
	const char *const *variable = launcher->sizes;
	while (*variable != NULL && getenv(*variable) == NULL)
		variable++;
	int64_t size = *variable != NULL ? read_variable(*variable, error) : job->node_count;
	if (size >= 0 && size != job->node_count)
		return weir_reject(
			error,
			"the launcher must start one process for each node: %s is %ld, but the job "
			"has %u",
			*variable, size, job->node_count);
	int64_t rank = size < 0 ? -1 : read_variable(launcher->rank, error);
	if (rank >= job->node_count)
		return weir_reject(
			error, "%s is %ld, but the job's nodes are 0 to %u", launcher->rank, rank,
			job->node_count - 1);
	*node = rank;
	return rank < 0 ? -1 : 0;
}

// Whether `name` is `full` without its domain.
static bool is_short_for(const char *name, const char *full) {
	return strlen(name) == strcspn(full, ".") && strncasecmp(name, full, strlen(name)) == 0;
}

static uint32_t by_host(const struct job *job, const char *host) {
	uint32_t found = EVERY_NODE;
	uint32_t matches = 0;
	for (uint32_t node = 0; node < job->node_count; node++) {
		const char *name = job->nodes[node].name;
		if (strcasecmp(name, host) == 0)
			return node;
		if (is_short_for(name, host) || is_short_for(host, name)) {
			found = node;
			matches++;
		}
	}
	// The pods of a StatefulSet that is named after the job are JOB-0, JOB-1 and so on.
	for (uint32_t node = 0; matches == 0 && node < job->node_count; node++)
		if (is_short_for(line_format("%s-%u", job->name, node).text, host))
			return node;
	return matches == 1 ? found : EVERY_NODE;
}

int choose_node(const struct job *job, const char *name, uint32_t *node, struct weir_error *error) {
	if (name != NULL)
		return by_name(job, name, node, error);
	const struct launcher *launcher = find_launcher();
	if (launcher != NULL)
		return by_rank(job, launcher, node, error);
	char host[HOST_NAME_MAX + 1] = "";
	gethostname(host, HOST_NAME_MAX);
	*node = by_host(job, host);
	return 0;
}
