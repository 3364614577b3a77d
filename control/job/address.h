// IPv4 addresses as job files write them: IP[/prefix][:port]. All in host byte order.
#pragma once

#include "drivers/os/ip_text.h"

#include <stdbool.h>
#include <stdint.h>

#define ADDRESS_DEFAULT_PREFIX 24

struct address {
	uint32_t ip;
	uint8_t prefix;
	uint16_t port;
};

// Parts that are not written keep their values.
bool address_parse(const char *text, struct address *address);

static inline bool ip_is_loopback(uint32_t ip) {
	return ip >> 24 == 127;
}

// Whether it is a unicast address.
static inline bool ip_is_host(uint32_t ip) {
	return ip >> 24 != 0 && ip >> 24 < 224;
}
