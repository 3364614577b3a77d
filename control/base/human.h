// Figures as people read them, to three digits. Use as printf("%s", human_size(bytes).text).
#pragma once

#include <stdint.h>

struct human {
	char text[48];
};

struct human human_size(uint64_t bytes);                   // "1.5 GiB"
struct human human_duration(uint64_t nanoseconds);         // "20 ms"
struct human human_count(double count);                    // "12.3 M"
struct human human_rate(double per_second);                // "12.3 M/s"
struct human human_bit_rate(double bits_per_second);       // "97.1 Gb/s"
struct human human_exact(uint64_t count);                  // "1,000,000"
struct human human_many(uint64_t count, const char *noun); // "1 record", "1,000 records"
