// One child process for each node, watched until all have ended.
#include "control/cli/console.h"
#include "control/cli/launch.h"
#include "dataplane/base/units.h"

#include "control/cli/signals.h"
#include "dataplane/base/error.h"
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

// The others usually notice a failure by themselves and then name its cause, so they get a while.
enum { SECONDS_TO_TERM = 3, SECONDS_TO_KILL = 10 };

struct node_processes {
	const struct job *job;
	pid_t children[NODES_MAX]; // 0 once ended
	uint32_t alive;
	int status;
};

// Shared by the parent and its children.
static struct notice_board {
	struct weir_error causes[NODES_MAX]; // each written by its child
	struct weir_error failure;           // the first, written by the parent
	atomic_bool dismissed;               // for that failure
} * board;

void launch_leave_cause(uint32_t node, const struct weir_error *cause) {
	if (board != NULL)
		board->causes[node] = *cause;
}

const struct weir_error *launch_failure(void) {
	return board != NULL && board->dismissed ? &board->failure : NULL;
}

static void signal_all(const struct node_processes *processes, int number) {
	for (uint32_t node = 0; node < processes->job->node_count; node++)
		if (processes->children[node] > 0)
			kill(processes->children[node], number);
}

static void dismiss_all(const struct node_processes *processes) {
	signal_all(processes, atomic_exchange(&board->dismissed, true) ? SIGKILL : SIGTERM);
	alarm(SECONDS_TO_KILL);
}

// `unheard` if the child cannot have told the others.
static void note_end(struct node_processes *processes, uint32_t node, int status, bool unheard) {
	const struct weir_error *cause = &board->causes[node];
	const char *name = processes->job->nodes[node].name;
	bool first_failure = status != 0 && processes->status == 0;
	processes->status = status > processes->status ? status : processes->status;
	if (!first_failure)
		return;
	if (cause->fault != 0)
		(cause->fault == WEIR_REJECTED ? weir_reject : weir_fail)(
			&board->failure, "%s (on node %s)", cause->text, name);
	else
		weir_fail(
			&board->failure,
			"node %s has failed, so the nodes that were started with it end too", name);
	if (unheard || cause->fault != 0)
		dismiss_all(processes);
	else
		alarm(SECONDS_TO_TERM);
}

static void reap(struct node_processes *processes) {
	for (uint32_t node = 0; node < processes->job->node_count; node++) {
		int status = 0;
		if (processes->children[node] <= 0 ||
		    waitpid(processes->children[node], &status, WNOHANG) <= 0)
			continue;
		processes->children[node] = 0;
		processes->alive--;
		if (WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM && board->dismissed) {
			note_end(processes, node, WEIR_FAILED, true); // before it could catch that
		} else if (WIFSIGNALED(status)) {
			struct weir_error error;
			const char *name = sigabbrev_np(WTERMSIG(status));
			weir_fail(
				&error, "node %s was killed by SIG%s (%s)",
				processes->job->nodes[node].name, name != NULL ? name : "RT",
				strsignal(WTERMSIG(status)));
			note_end(processes, node, console_report(&error), true);
		} else {
			int code = WEXITSTATUS(status);
			note_end(processes, node, code > WEIR_REJECTED ? WEIR_FAILED : code, false);
		}
	}
}

static void watch(struct node_processes *processes, const sigset_t *signals) {
	// The terminal sends Ctrl-C to the children itself, but only to those that it finds.
	sigset_t missed;
	sigpending(&missed);
	while (processes->alive > 0) {
		siginfo_t info;
		int number = sigwaitinfo(signals, &info);
		if (number == SIGCHLD) {
			reap(processes);
		} else if (number == SIGALRM) {
			dismiss_all(processes);
		} else if (
			number > 0 && (info.si_code != SI_KERNEL || sigismember(&missed, number))) {
			sigdelset(&missed, number);
			signal_all(processes, number);
		}
	}
	alarm(0);
	while (sigtimedwait(signals, NULL, &(struct timespec){0}) > 0)
		;
}

static _Noreturn void
be_child(struct job *job, uint32_t node, node_main *function, void *context, pid_t parent) {
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		_exit(WEIR_FAILED);
	console_set_node(job->nodes[node].name);
	struct weir_error error;
	int status = function(job, node, context);
	_exit(console_finish(status < 0 ? WEIR_FAILED : status, &error));
}

int launch_children(struct job *job, node_main *function, void *context, struct weir_error *error) {
	board = mmap(
		NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (board == MAP_FAILED) {
		board = NULL;
		return error_no_memory(error);
	}
	sigset_t signals;
	sigset_t before;
	sigemptyset(&signals);
	const int watched[] = {SIGINT, SIGTERM, SIGCHLD, SIGALRM};
	for (size_t i = 0; i < COUNT_OF(watched); i++)
		sigaddset(&signals, watched[i]);
	signal(SIGCHLD, SIG_DFL); // if it came ignored, statuses would be lost
	sigprocmask(SIG_BLOCK, &signals, &before);
	fflush(NULL);

	struct node_processes processes = {job};
	pid_t parent = getpid();
	int result = 0;
	for (uint32_t node = 0; node < job->node_count && result == 0; node++) {
		processes.children[node] = fork();
		if (processes.children[node] == 0) {
			sigprocmask(SIG_SETMASK, &before, NULL);
			be_child(job, node, function, context, parent);
		}
		if (processes.children[node] > 0) {
			processes.alive++;
		} else {
			result = weir_fail(
				error, "cannot start node %s: %s", job->nodes[node].name,
				strerror(errno));
			note_end(&processes, node, WEIR_FAILED, true);
		}
	}
	watch(&processes, &signals);
	munmap(board, sizeof(*board));
	board = NULL;
	cli_catch_stop(); // a late signal must not change the status
	sigprocmask(SIG_SETMASK, &before, NULL);
	return result < 0 ? -1 : processes.status;
}
