// One child process for each node, watched until all have ended.
#include "control/cli/console.h"
#include "control/cli/launch.h"
#include "dataplane/base/units.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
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
	int next_signal; // what the alarm sends; 0 until a child has failed
	uint32_t failed; // the first child that did
};

static void signal_all(const struct family *family, int number) {
	for (uint32_t node = 0; node < family->job->node_count; node++)
		if (family->children[node] > 0)
			kill(family->children[node], number);
}

// The signal carries the node that failed, so that it does not pass for a user's stop.
static void dismiss_all(const struct family *family) {
	for (uint32_t node = 0; node < family->job->node_count; node++)
		if (family->children[node] > 0)
			sigqueue(
				family->children[node], family->next_signal,
				(union sigval){(int)family->failed});
}

static void note_status(struct family *family, uint32_t node, int status) {
	if (status != 0 && family->next_signal == 0) {
		family->failed = node;
		family->next_signal = SIGTERM;
		alarm(SECONDS_TO_TERM);
	}
	family->status = status > family->status ? status : family->status;
}

static void reap(struct family *family) {
	for (uint32_t node = 0; node < family->job->node_count; node++) {
		int status = 0;
		if (family->children[node] <= 0 ||
		    waitpid(family->children[node], &status, WNOHANG) <= 0)
			continue;
		family->children[node] = 0;
		family->alive--;
		if (WIFSIGNALED(status)) {
			struct weir_error error;
			const char *name = sigabbrev_np(WTERMSIG(status));
			weir_fail(
				&error, "node %s was killed by SIG%s (%s)",
				family->job->nodes[node].name, name != NULL ? name : "RT",
				strsignal(WTERMSIG(status)));
			note_status(family, node, console_report(&error));
		} else {
			int code = WEXITSTATUS(status);
			note_status(family, node, code > WEIR_REJECTED ? WEIR_FAILED : code);
		}
	}
}

static void watch(struct family *family, const sigset_t *signals) {
	while (family->alive > 0) {
		siginfo_t info;
		int number = sigwaitinfo(signals, &info);
		if (number == SIGCHLD) {
			reap(family);
		} else if (number == SIGALRM) {
			dismiss_all(family);
			family->next_signal = SIGKILL;
			alarm(SECONDS_TO_KILL);
		} else if (number > 0 && info.si_code != SI_KERNEL) {
			// The terminal sends Ctrl-C to the children itself.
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
			note_status(&family, node, WEIR_FAILED);
		}
	}
	watch(&family, &signals);
	sigprocmask(SIG_SETMASK, &before, NULL);
	return result < 0 ? -1 : family.status;
}
