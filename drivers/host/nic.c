#include "drivers/host/nic.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <rte_pci.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static struct sysfs_text up_to_comma(const char *text) {
	struct sysfs_text word;
	snprintf(word.text, sizeof(word.text), "%.*s", (int)strcspn(text, ","), text);
	return word;
}

struct sysfs_text nic_argument(const char *device, const char *key) {
	const size_t size = strlen(key);
	for (const char *at = device; (at = strchr(at, ',')) != NULL;) {
		at++;
		if (strncmp(at, key, size) == 0 && at[size] == '=')
			return up_to_comma(at + size + 1);
	}
	return (struct sysfs_text){""};
}

struct sysfs_text nic_name(const struct node *node) {
	struct sysfs_text name = up_to_comma(node->device != NULL ? node->device : "");
	struct rte_pci_addr address;
	if (node->device_kind == DEVICE_PCI && rte_pci_addr_parse(name.text, &address) == 0)
		snprintf(
			name.text, sizeof(name.text), PCI_PRI_FMT, address.domain, address.bus,
			address.devid, address.function);
	return name;
}

bool nic_is(const struct node *node, const char *driver) {
	return node->device_kind == DEVICE_VIRTUAL &&
		strncmp(node->device, driver, strlen(driver)) == 0;
}

static struct sysfs_text interface_with(uint32_t ip) {
	struct sysfs_text name = {""};
	struct ifaddrs *all = NULL;
	if (getifaddrs(&all) != 0)
		return name;
	for (const struct ifaddrs *one = all; one != NULL; one = one->ifa_next) {
		const struct sockaddr_in *address = (const struct sockaddr_in *)one->ifa_addr;
		if (address != NULL && address->sin_family == AF_INET &&
		    ntohl(address->sin_addr.s_addr) == ip)
			snprintf(name.text, sizeof(name.text), "%s", one->ifa_name);
	}
	freeifaddrs(all);
	return name;
}

struct sysfs_text nic_interface(const struct node *node) {
	if (node->device_kind == DEVICE_KERNEL)
		return interface_with(node->ip);
	if (nic_is(node, "net_af_"))
		return nic_argument(node->device, "iface");
	return (struct sysfs_text){""};
}

int nic_numa_node(const struct node *node) {
	if (node->device_kind == DEVICE_PCI)
		return (int)sysfs_number(NIC_PCI "/%s/numa_node", nic_name(node).text);
	return (int)sysfs_number("/sys/class/net/%s/device/numa_node", nic_interface(node).text);
}

// Unlike sysfs, this always sees the process's own network namespace.
static int ask_interface(const char *name, unsigned long question, struct ifreq *answer) {

	if (strlen(name) >= sizeof(answer->ifr_name))
		return -1;
	memcpy(answer->ifr_name, name, strlen(name) + 1);
	const int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return -1;
	const int result = ioctl(fd, question, answer);
	close(fd);
	return result;
}

int nic_check(const struct node *node, uint32_t mtu, struct weir_error *error) {
	if (node->device_kind == DEVICE_PCI &&
	    !sysfs_allows(F_OK, NIC_PCI "/%s", nic_name(node).text))
		return weir_reject(
			error, "this machine has no PCI device %s; weir topology lists its NICs",
			nic_name(node).text);
	const struct sysfs_text interface = nic_interface(node);
	const char *name = interface.text;
	if (name[0] == '\0')
		return nic_is(node, "net_af_")
			? weir_reject(error, "device %s lacks ',iface=NAME'", node->device)
			: 0;
	struct ifreq answer = {0};
	if (ask_interface(name, SIOCGIFFLAGS, &answer) != 0)
		return weir_reject(error, "this machine has no interface %s", name);
	if (!(answer.ifr_flags & IFF_UP))
		return weir_fail(
			error, "%s is down; raise it with: sudo ip link set %s up", name, name);
	if (ask_interface(name, SIOCGIFMTU, &answer) == 0 && (uint32_t)answer.ifr_mtu < mtu)
		return weir_reject(
			error,
			"network.mtu is %u but the MTU of %s is %d; lower the setting, or: sudo ip "
			"link set %s mtu %u",
			mtu, name, answer.ifr_mtu, name, mtu);
	return 0;
}

bool nic_is_promiscuous(const char *interface) {
	struct ifreq answer = {0};
	return ask_interface(interface, SIOCGIFFLAGS, &answer) == 0 &&
		(answer.ifr_flags & IFF_PROMISC);
}

uint32_t nic_channels(const char *interface) {
	struct ethtool_channels channels = {.cmd = ETHTOOL_GCHANNELS};
	ask_interface(interface, SIOCETHTOOL, &(struct ifreq){.ifr_data = (void *)&channels});
	const uint32_t count = channels.combined_count + channels.rx_count;
	return count > 0 ? count : 1;
}

struct sysfs_text nic_format_ip(uint32_t ip) {
	struct sysfs_text text;
	inet_ntop(AF_INET, &(struct in_addr){htonl(ip)}, text.text, sizeof(text.text));
	return text;
}
