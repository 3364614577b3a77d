#include "drivers/os/children.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

pid_t children_fork(struct children *children, int death_signal) {
	signal(SIGCHLD, SIG_DFL); // if it was inherited as ignored, statuses would be lost
	const pid_t parent = getpid(), child = fork();
	// The parent may have ended before prctl took effect.
	if (child == 0 && prctl(PR_SET_PDEATHSIG, death_signal) == 0 && getppid() != parent)
		_exit(1);
	if (child > 0) {
		children->ids[children->count++] = child;
		children->alive++;
	}
	return child;
}

void children_signal(const struct children *children, int number) {
	for (uint32_t i = 0; i < children->count; i++)
		if (children->ids[i] != 0)
			kill(children->ids[i], number);
}

int children_reap(struct children *children, int *status) {
	for (uint32_t i = 0; i < children->count; i++) {
		if (children->ids[i] != 0 && waitpid(children->ids[i], status, WNOHANG) > 0) {
			children->ids[i] = 0;
			children->alive--;
			return (int)i;
		}
	}
	return -1;
}
