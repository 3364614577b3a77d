#!/usr/bin/env bash
# `weir pipe` with a key between two test hosts: against ssh on a veth, and against nc across a
# bridge that loses 2% of single frames in both directions. Times include starting and connecting.
# It needs sshd, ssh and OpenBSD's nc on PATH. MIB and ROUNDS change the defaults.
# shellcheck source=bench/rig.sh
source "$(dirname "$0")/rig.sh"
bytes=$((${MIB:-1024} << 20))
rounds=${ROUNDS:-3}

for program in sshd ssh nc; do
	command -v $program >/dev/null || {
		echo "$0 needs $program; Debian has openssh-server and netcat-openbsd" >&2
		exit 1
	}
done

# The server has its own keys, and in its own mount namespace its own users and /run.
start_sshd() {
	ssh-keygen -q -t ed25519 -N '' -f host-key
	ssh-keygen -q -t ed25519 -N '' -f user-key
	echo "10.9.0.2 $(cat host-key.pub)" >known-hosts
	printf '%s\n' "bench:*:$(id -u):$(id -g)::$PWD:/bin/sh" 'sshd:*:65533:65533::/run/sshd:/bin/false' >passwd
	start_on n1 unshare --mount sh -c \
		'mount -t tmpfs run /run && mkdir /run/sshd && mount --bind passwd /etc/passwd && exec "$@"' - \
		"$(command -v sshd)" -D -e -f /dev/null -h "$PWD/host-key" -o ListenAddress=10.9.0.2:2222 \
		-o AuthorizedKeysFile="$PWD/user-key.pub" -o StrictModes=no -o PasswordAuthentication=no \
		-o PidFile=none 2>sshd.log
	host_pid[sshd]=$!
	eventually listens 2222
}

listens() {
	[ -n "$(on n1 ss -Hlntu "sport = $1")" ]
}

# Each of these carries the input from n0 to `wc -c` on n1, and leaves the count in a file.

send_by_ssh() {
	on n0 ssh -F /dev/null -i user-key -o UserKnownHostsFile=known-hosts -o BatchMode=yes -p 2222 \
		bench@10.9.0.2 wc -c <input >count
}

listen_by_weir() {
	on n1 weir pipe --listen 10.9.0.2:7400 --key-file key 2>listener.log | wc -c >count
}

send_by_weir() {
	on n0 weir pipe --to 10.9.0.2:7400 --key-file key <input 2>sender.log
}

listen_by_nc() {
	on n1 nc -dnl 10.9.0.2 7400 | wc -c >count
}

send_by_nc() {
	on n0 nc -nN 10.9.0.2 7400 <input
}

# seconds_by weir|ssh|nc
seconds_by() {
	if [ "$1" != ssh ]; then
		"listen_by_$1" &
		eventually listens 7400
	fi
	local began=$EPOCHREALTIME
	"send_by_$1"
	[ "$1" = ssh ] || wait $!
	local ended=$EPOCHREALTIME
	[ "$(cat count)" = $bytes ]
	jq -n "${ended/,/.} - ${began/,/.}"
}

round() {
	{
		seconds_by weir
		seconds_by "$1"
	} | jq -sc .
}

# compare TITLE PEER
compare() {
	repeat round "$2" | statistics "[\"$1\", (column(0) | median | places(2)),
		\"\(column(1) | median | places(2)) ($2)\", \"\(ratio(1; 0) | places(2))x\"] | @tsv"
}

head -c $bytes /dev/urandom >input
weir keygen key 2>/dev/null
{
	printf 'Seconds for %s MiB\tweir pipe\tpeer\tspeed-up\n' $((bytes >> 20))
	(
		new_host n0
		new_host n1
		cable n0 eth0 n1 eth0
		on n0 ip address add 10.9.0.1/24 dev eth0
		on n1 ip address add 10.9.0.2/24 dev eth0
		start_sshd
		compare veth ssh
	)
	(
		cluster kernel 2
		lose 20
		compare '2% loss, offloads off' nc
	)
} >results
table <results
