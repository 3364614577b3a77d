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
	expect_success("mpirun --allow-run-as-root --oversubscribe --bind-to none --mca "
	               "oob_tcp_if_include lo "
	               "-n 2 sh -c 'env -0 >rank-$OMPI_COMM_WORLD_RANK'");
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

// Each node becomes a shell that runs its script.
static int run_script(struct job *job, uint32_t node, void *context) {
	(void)job;
	log_line(LOG_NOTE, "started");
	log_line(LOG_DETAIL, "hidden");
	execlp("bash", "bash", "-c", ((char **)context)[node], NULL);
	return 1;
}

// Launches from a process of its own, which has no other threads to take its signals.
static int launch_scripts(char *left, char *right) {
	struct job *job = load(pair);
	pid_t parent = fork();
	if (parent == 0) {
		if (freopen("log", "w", stderr) == NULL)
			_exit(127);
		console_open(false);
		_exit(launch(job, NULL, run_script, (char *[]){left, right}, &error));
	}
	int status = 0;
	cr_assert(waitpid(parent, &status, 0) == parent);
	return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

Test(launch, local_nodes_all_run_and_the_worst_status_wins) {
	cr_assert(launch_scripts("true", "true") == 0);
	expect_success("printf 'weir[%%s]: started\\n' left right.lab | diff - <(sort log)");
	cr_assert(launch_scripts("exit 2", "sleep 0.1; exit 1") == 2);
	cr_assert(launch_scripts("true", "kill -KILL $$") == 1);
	expect_exit(0, "node right.lab was killed by SIGKILL", "cat log");
}

Test(launch, a_remote_node_is_not_started_here) {
	struct job *job =
		load(pair, "nodes.left.address=203.0.113.9", "security.trusted-network=true");
	cr_assert(launch(job, NULL, run_script, (char *[]){"true", "true"}, &error) == -1);
	cr_assert(error.fault == WEIR_REJECTED && strstr(error.text, "pass --node NAME"));
}

#define UNTIL_READY "until [ -e ready ]; do sleep 0.01; done; "
#define LINGER "for i in {1..2000}; do sleep 0.01; done; exit 2"

Test(launch, a_stop_reaches_every_node) {
	cr_assert(
		launch_scripts(
			"trap 'exit 0' TERM; touch ready; " LINGER,
			"trap 'exit 0' TERM; " UNTIL_READY "kill $PPID; " LINGER) == 0);
}

Test(launch, a_failure_ends_the_others) {
	cr_assert(launch_scripts("exit 1", "trap 'touch told; exit 0' TERM; " LINGER) == 1);
	cr_assert(access("told", F_OK) == 0);
}

Test(launch, children_die_with_the_parent) {
	cr_assert(
		launch_scripts(
			"exec 9>lock; flock 9; touch ready; " LINGER,
			UNTIL_READY "kill -KILL $PPID") == -SIGKILL);
	expect_success("flock --wait 5 lock true");
}

Test(launch, one_of_a_thing_is_not_a_plural) {
	expect_success(
		"two_nodes 'device: memif' 'device: memif'\n"
		"for command in check run; do weir $command job.yaml -D stages.make.records=1; "
		"done "
		">said 2>&1\n"
		"says said 'finished: 1 record in'; exits 1 grep -E ' 1 [a-z]{2,}s\\b' said");
}
