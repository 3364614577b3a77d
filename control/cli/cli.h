// The whole command line, for `weir` and for programs that add operators of their own.
#pragma once

#include <weir.h>

// `operators` ends with NULL. Returns the exit status.
int cli_main(int argc, char *const *argv, const struct weir_operator *const *operators);
