// IPv4 addresses as job files write them: IP[/prefix][:port]. All in host byte order.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct address {
	uint32_t ip;
	uint8_t prefix;
	uint16_t port;
};

struct ip_text {
	char text[16];
};

// Parts that are not written keep their values.
bool address_parse(const char *text, struct address *address);
struct ip_text ip_text(uint32_t ip);

static inline bool ip_is_loopback(uint32_t ip) {
	return ip >> 24 == 127;
}
