#include "control/cli/cli.h"
#include "control/job/operators.h"

int main(int argc, char **argv) {
	return cli_main(argc, argv, builtin_operators);
}
