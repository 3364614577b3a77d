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

struct family {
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

static void signal_all(const struct family *family, int number) {
	for (uint32_t node = 0; node < family->job->node_count; node++)
		if (family->children[node] > 0)
			kill(family->children[node], number);
}

static void dismiss_all(const struct family *family) {
	signal_all(family, atomic_exchange(&board->dismissed, true) ? SIGKILL : SIGTERM);
	alarm(SECONDS_TO_KILL);
}

// `unheard` if the child cannot have told the others.
static void note_end(struct family *family, uint32_t node, int status, bool unheard) {
	const struct weir_error *cause = &board->causes[node];
	const char *name = family->job->nodes[node].name;
	bool first_failure = status != 0 && family->status == 0;
	family->status = status > family->status ? status : family->status;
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
		dismiss_all(family);
	else
		alarm(SECONDS_TO_TERM);
}

static void reap(struct family *family) {
	for (uint32_t node = 0; node < family->job->node_count; node++) {
		int status = 0;
		if (family->children[node] <= 0 ||
		    waitpid(family->children[node], &status, WNOHANG) <= 0)
			continue;
		family->children[node] = 0;
		family->alive--;
		if (WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM && board->dismissed) {
			note_end(family, node, WEIR_FAILED, true); // before it could catch that
		} else if (WIFSIGNALED(status)) {
			struct weir_error error;
			const char *name = sigabbrev_np(WTERMSIG(status));
			weir_fail(
				&error, "node %s was killed by SIG%s (%s)",
				family->job->nodes[node].name, name != NULL ? name : "RT",
				strsignal(WTERMSIG(status)));
			note_end(family, node, console_report(&error), true);
		} else {
			int code = WEXITSTATUS(status);
			note_end(family, node, code > WEIR_REJECTED ? WEIR_FAILED : code, false);
		}
	}
}

static void watch(struct family *family, const sigset_t *signals) {
	// The terminal sends Ctrl-C to the children itself, but only to those that it finds.
	sigset_t missed;
	sigpending(&missed);
	while (family->alive > 0) {
		siginfo_t info;
		int number = sigwaitinfo(signals, &info);
		if (number == SIGCHLD) {
			reap(family);
		} else if (number == SIGALRM) {
			dismiss_all(family);
		} else if (
			number > 0 && (info.si_code != SI_KERNEL || sigismember(&missed, number))) {
			sigdelset(&missed, number);
			signal_all(family, number);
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

	struct family family = {job};
	pid_t parent = getpid();
	int result = 0;
	for (uint32_t node = 0; node < job->node_count && result == 0; node++) {
		family.children[node] = fork();
		if (family.children[node] == 0) {
			sigprocmask(SIG_SETMASK, &before, NULL);
			be_child(job, node, function, context, parent);
		}
		if (family.children[node] > 0) {
			family.alive++;
		} else {
			result = weir_fail(
				error, "cannot start node %s: %s", job->nodes[node].name,
				strerror(errno));
			note_end(&family, node, WEIR_FAILED, true);
		}
	}
	watch(&family, &signals);
	munmap(board, sizeof(*board));
	board = NULL;
	cli_catch_stop(); // a late signal must not change the status
	sigprocmask(SIG_SETMASK, &before, NULL);
	return result < 0 ? -1 : family.status;
}
