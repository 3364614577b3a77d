#include "dataplane/base/nearest.h"

#include <criterion/criterion.h>

Test(nearest, a_swap_is_closer_than_two_edits) {
	struct nearest nearest = {.typed = "form"};
	nearest_offer(&nearest, "format");
	nearest_offer(&nearest, "from");
	nearest_offer(&nearest, "op");
	cr_assert_str_eq(nearest.best, "from");
}
