#include "control/cli/console.h"
#include "control/cli/launch.h"
#include "dataplane/base/log.h"
#include "tests/job/jobs.h"

#include <criterion/criterion.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(launch, .init = scratch_enter, .fini = scratch_leave, .timeout = 30);

static const char pair[] = "name: flow\nnodes: [{name: left, address: 127.0.0.1}, {name: "
			   "right.lab, address: 127.0.0.2}]\n" PIPELINE;
static struct weir_error error;

// -1 for an error, -2 for no choice.
static int chosen(const char *name) {
	uint32_t node = 0;
	if (choose_node(load(pair), name, &node, &error) < 0)
		return -1;
	return node == EVERY_NODE ? -2 : (int)node;
}

Test(launch, a_name_beats_a_rank) {
	cr_assert(chosen(NULL) == -2);
	cr_assert(chosen("lfet") == -1 && strstr(error.text, "did you mean \"left\"?"));
	setenv("SLURM_JOB_ID", "7", 1);
	setenv("SLURM_PROCID", "1", 1);
	cr_assert(chosen(NULL) == -2, "a batch script has no rank");
	setenv("SLURM_STEP_ID", "0", 1);
	setenv("SLURM_NTASKS", "64", 1);
	setenv("SLURM_STEP_NUM_TASKS", "2", 1);
	cr_assert(chosen(NULL) == 1 && chosen("left") == 0);
	setenv("PMI_RANK", "2", 1);
	cr_assert(chosen(NULL) == -1 && strstr(error.text, "PMI_RANK is 2"));
	setenv("OMPI_COMM_WORLD_RANK", "0", 1);
	cr_assert(chosen(NULL) == 0);
	setenv("OMPI_COMM_WORLD_SIZE", "3", 1);
	cr_assert(chosen(NULL) == -1 && strstr(error.text, "is 3, but the job has 2"));
}

Test(launch, open_mpi_gives_each_process_its_node) {
	need_program("mpirun");
	shell_call("save_the_environment_of_two_ranks");
	for (int rank = 0; rank < 2; rank++) {
		FILE *variables = fopen(rank == 0 ? "rank-0" : "rank-1", "r");
		cr_assert(variables != NULL);
		char *line = NULL;
		for (size_t size = 0; getdelim(&line, &size, '\0', variables) > 0;) {
			char *value = line;
			const char *name = strsep(&value, "=");
			setenv(name, value, 1);
		}
		free(line);
		fclose(variables);
		cr_assert(chosen(NULL) == rank);
	}
}

static int chosen_on(const char *host) {
	cr_assert(sethostname(host, strlen(host)) == 0);
	return chosen(NULL);
}

Test(launch, the_host_name_chooses) {
	if (unshare(CLONE_NEWUTS) != 0)
		cr_skip_test("needs root, for a host name of its own");
	cr_assert(chosen_on("LEFT") == 0 && chosen_on("left.example.org") == 0);
	cr_assert(chosen_on("right") == 1 && chosen_on("right.other") == -2);
	cr_assert(chosen_on("flow-1") == 1 && chosen_on("flow-0.flow.default.svc") == 0);
	cr_assert(chosen_on("flow-2") == -2 && chosen_on("web-1") == -2);
}

// Each node becomes the shell function that the context names for it.
static int run_function(struct job *job, uint32_t node, void *context) {
	(void)job;
	log_line(LOG_NOTE, "started");
	log_line(LOG_DETAIL, "hidden");
	shell_exec(((char **)context)[node]);
}

// Launches from a process of its own, which has no other threads to take its signals.
static int launch_functions(char *left, char *right) {
	struct job *job = load(pair);
	pid_t parent = fork();
	if (parent == 0) {
		if (freopen("log", "w", stderr) == NULL)
			_exit(127);
		console_open(false);
		_exit(launch(job, NULL, run_function, (char *[]){left, right}, &error));
	}
	int status = 0;
	cr_assert(waitpid(parent, &status, 0) == parent);
	return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

Test(launch, local_nodes_all_run_and_the_worst_status_wins) {
	cr_assert(launch_functions("succeed", "succeed") == 0);
	shell_call("each_node_logged_its_start");
	cr_assert(launch_functions("exit_2", "exit_1_later") == 2);
	cr_assert(launch_functions("succeed", "kill_self") == 1);
	shell_call("says", "log", "node right.lab was killed by SIGKILL");
}

Test(launch, a_remote_node_is_not_started_here) {
	struct job *job =
		load(pair, "nodes.left.address=203.0.113.9", "security.trusted-network=true");
	cr_assert(launch(job, NULL, run_function, (char *[]){"succeed", "succeed"}, &error) == -1);
	cr_assert(error.fault == WEIR_REJECTED && strstr(error.text, "pass --node NAME"));
}

Test(launch, a_stop_reaches_every_node) {
	cr_assert(launch_functions("await_stop", "stop_the_launcher") == 0);
}

Test(launch, a_failure_ends_the_others) {
	cr_assert(launch_functions("fail_when_ready", "await_stop") == 1);
	cr_assert(access("stopped", F_OK) == 0);
}

Test(launch, children_die_with_the_parent) {
	cr_assert(launch_functions("hold_the_lock", "kill_the_launcher") == -SIGKILL);
	shell_call("the_lock_is_released");
}

SHELL_TEST(launch, one_of_a_thing_is_not_a_plural)
