# shellcheck shell=bash
# Test hosts in network namespaces, which vanish with the script that made them. Needs root.

declare -A host_pid

# new_host NAME
new_host() {
	unshare --net sleep 3600 >/dev/null 2>&1 &
	host_pid[$1]=$!
	disown
	trap 'kill "${host_pid[@]}" 2>/dev/null' EXIT
	while [ "$(readlink "/proc/$!/ns/net")" = "$(readlink /proc/$$/ns/net)" ]; do sleep 0.005; done
	on "$1" sysctl -qw net.ipv6.conf.default.disable_ipv6=1 2>/dev/null || true
	on "$1" ip link set lo up
}

# on HOST COMMAND...
on() {
	nsenter --target "${host_pid[$1]}" --net "${@:2}"
}

# start_on HOST COMMAND...: in the background; $! is the command itself.
start_on() {
	nsenter --target "${host_pid[$1]}" --net "${@:2}" &
}

# cable HOST INTERFACE HOST INTERFACE
cable() {
	on "$1" ip link add "$2" up type veth peer name "$4" netns "${host_pid[$3]}"
	on "$3" ip link set "$4" up
}

# lan HOST...: joins each host's eth0 to a bridge on the host "switch", at port to-HOST.
lan() {
	new_host switch
	on switch ip link add br0 up type bridge
	for host in "$@"; do
		new_host "$host"
		cable "$host" eth0 switch "to-$host"
		on switch ip link set "to-$host" master br0
	done
}

# lose PER_MILLE: the switch drops that share of all frames.
lose() {
	on switch nft -f - <<-RULES
		flush ruleset
		table bridge loss {
			chain forward {
				type filter hook forward priority 0
				numgen random mod 1000 < $1 counter drop
			}
		}
	RULES
}
