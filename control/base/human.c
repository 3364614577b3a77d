#include "control/base/human.h"

#include "dataplane/base/units.h"

#include <inttypes.h>
#include <stdio.h>

struct scale {
	const char *unit;
	double step; // to the next unit; 0 for the last
};

static struct human scaled(double value, const struct scale *scale, const char *suffix) {
	for (; scale->step > 0 && value >= scale->step * 0.9995; scale++)
		value /= scale->step;
	struct human human;
	snprintf(
		human.text, sizeof(human.text), value >= 100 ? "%.0f%s%s" : "%.3g%s%s", value,
		scale->unit, suffix);
	return human;
}

static const struct scale counts[] = {{"", 1000}, {" k", 1000}, {" M", 1000}, {" G", 1000}, {" T"}};

struct human human_size(uint64_t bytes) {
	static const struct scale sizes[] = {
		{" B", 1024}, {" KiB", 1024}, {" MiB", 1024}, {" GiB", 1024}, {" TiB"}};
	return scaled((double)bytes, sizes, "");
}

struct human human_duration(uint64_t nanoseconds) {
	static const struct scale times[] = {{" ns", 1000}, {" us", 1000}, {" ms", 1000},
	                                     {" s", 60},    {" min", 60},  {" h"}};
	return scaled((double)nanoseconds, times, "");
}

struct human human_count(double count) {
	return scaled(count, counts, "");
}

struct human human_rate(double per_second) {
	return scaled(per_second, counts, "/s");
}

struct human human_bit_rate(double bits_per_second) {
	static const struct scale bits[] = {
		{" b", 1000}, {" kb", 1000}, {" Mb", 1000}, {" Gb", 1000}, {" Tb"}};
	return scaled(bits_per_second, bits, "/s");
}

struct human human_exact(uint64_t count) {
	char digits[24];
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
	struct human human = {0};
	char *to = human.text;
	for (int i = 0; i < length; i++) {
		if (i > 0 && (length - i) % 3 == 0)
			*to++ = ',';
		*to++ = digits[i];
	}
	return human;
}

struct human human_many(uint64_t count, const char *noun) {
	struct human human;
	snprintf(
		human.text, sizeof(human.text), "%.26s %.19s%s", human_exact(count).text, noun,
		plural(count));
	return human;
}
