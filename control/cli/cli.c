#include "control/cli/commands.h"
#include "control/cli/console.h"
#include "control/cli/help.h"
#include "control/job/operators.h"
#include "control/job/value.h"
#include "dataplane/base/error.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LIST_COMMAND(name) &(name),
static const struct command *const commands[] = {COMMANDS(LIST_COMMAND) NULL};

static bool asks_for_help(const char *word) {
	return word != NULL &&
		(strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 ||
	         strcmp(word, "help") == 0);
}

// Whether `word` is the first of a command's two words.
static bool is_group(const char *word) {
	size_t size = strlen(word);
	for (const struct command *const *command = commands; *command != NULL; command++)
		if (strncmp((*command)->name, word, size) == 0 && (*command)->name[size] == ' ')
			return true;
	return false;
}

// Finds the command that the words start with, and steps past its name.
static const struct command *find_command(char *const **words, struct weir_error *error) {
	char name[128];
	const char *first = *(*words)++;
	if (is_group(first) && (**words == NULL || (**words)[0] == '-')) {
		weir_reject(error, "%s needs a second word; see `weir %s --help`", first, first);
		return NULL;
	}
	if (is_group(first))
		snprintf(name, sizeof(name), "%s %s", first, *(*words)++);
	else
		snprintf(name, sizeof(name), "%s", first);
	struct nearest nearest = {.typed = name};
	for (const struct command *const *command = commands; *command != NULL; command++) {
		if (strcmp((*command)->name, name) == 0)
			return *command;
		nearest_offer(&nearest, (*command)->name);
	}
	reject_unknown(error, "command", &nearest);
	return NULL;
}

static int dispatch(
	char *const *words, struct arguments *arguments, const char **overrides,
	struct weir_error *error) {
	for (; *words != NULL && (strcmp(*words, "-v") == 0 || strcmp(*words, "--verbose") == 0);
	     words++)
		arguments->verbose = true;
	if (*words == NULL)
		return weir_reject(error, "usage: weir COMMAND; `weir --help` lists the commands");
	if (strcmp(*words, "--version") == 0) {
		printf("weir %s\n", WEIR_VERSION);
		return 0;
	}
	arguments->help = asks_for_help(*words);
	words += arguments->help;
	if (*words == NULL ||
	    (is_group(*words) && (arguments->help ? words[1] == NULL : asks_for_help(words[1])))) {
		help_list(commands, *words != NULL ? *words : "");
		return 0;
	}
	arguments->command = find_command(&words, error);
	if (arguments->command == NULL || arguments_parse(arguments, words, overrides, error) < 0)
		return -1;
	if (arguments->help) {
		help_command(arguments->command);
		return 0;
	}
	console_open(arguments->verbose);
	return arguments->command->run(arguments, error);
}

// Opens /dev/null on a closed standard descriptor. Otherwise the next file to be opened would get
// its number, and with it weir's output. /dev/null is opened in the opposite direction, so using it
// still fails as on a closed descriptor.
static void hold_standard_descriptors(void) {
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

int weir_main(int argc, char *const *argv, const struct weir_operator *const *operators) {
	hold_standard_descriptors();
	// A closed pipe is an error to report, like any other failed write.
	signal(SIGPIPE, SIG_IGN);
	struct weir_error error = {WEIR_FAILED};
	const struct weir_operator **all = operators_with(operators, &error);
	if (all == NULL)
		return console_finish(-1, &error);
	struct arguments arguments = {.job.operators = all};
	const char **overrides = calloc(argc + 1, sizeof(*overrides));
	int result = overrides == NULL ? error_no_memory(&error)
				       : dispatch(argv + (argc > 0), &arguments, overrides, &error);
	free(overrides);
	free(all);
	return console_finish(result, &error);
}
