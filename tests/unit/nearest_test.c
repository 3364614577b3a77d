#include "dataplane/base/nearest.h"

#include <criterion/criterion.h>

Test(nearest, a_swap_is_closer_than_two_edits) {
	struct nearest nearest = {.typed = "form"};
	nearest_offer(&nearest, "format");
	nearest_offer(&nearest, "from");
	nearest_offer(&nearest, "op");
	cr_assert_str_eq(nearest.best, "from");
}

static bool suggests(const char *typed, const char *name) {
	struct nearest nearest = {.typed = typed};
	nearest_offer(&nearest, name);
	return nearest_guess(&nearest) != NULL;
}

Test(nearest, only_a_like_name_is_suggested) {
	cr_assert(suggests("cuont", "count") && suggests("bb", "b") && suggests("A", "a"));
	cr_assert(suggests("par", "parallelism") && suggests("rate-limit", "rate"));
	cr_assert(!suggests("banana", "name") && !suggests("x", "a") && !suggests("map", "sum"));
}
