#include "tests/support/shell.h"

TestSuite(sweep, .init = scratch_enter, .fini = scratch_leave);

SHELL_TEST(sweep, tells_a_key_that_matters_from_one_that_does_not)
SHELL_TEST(sweep, says_when_there_were_too_few_runs_to_tell)
SHELL_TEST(sweep, names_no_best_cell_in_pure_noise)
SHELL_TEST(sweep, compares_within_each_workload)
SHELL_TEST(sweep, finds_a_key_that_matters_in_one_workload_of_six)
SHELL_TEST(sweep, names_the_path_that_each_cell_took)
SHELL_TEST(sweep, names_the_events_that_a_worse_cell_has_more_of_and_counts_noisy_runs)
SHELL_TEST(sweep, a_baseline_passes_noise_and_fails_a_regression)
SHELL_TEST(sweep, an_interrupted_sweep_keeps_its_runs_and_resumes)
SHELL_TEST(sweep, users_text_stays_text)
SHELL_TEST(sweep, mistakes_are_named_before_anything_runs)
SHELL_TEST(sweep, the_examples_are_sound)
