# shellcheck shell=bash
# compare.sh's section on the plug-in for Flink: the same jobs on weir and on Netty.

flink_parts=${FLINK_PARTS:-host checkpoint veth loss key}
flink_seconds=${FLINK_SECONDS:-0.7}

wants() {
	for part in "$@"; do [[ " $flink_parts " != *" $part "* ]] || return 0; done
	return 1
}

# start_with NAME SENDER'S_HOST RECEIVER'S_HOST JOB [OPTION]...
start_with() {
	flink_cluster "${@:1:3}" -Dtaskmanager.memory.segment-size="$buffer" "${@:5}"
	flink_job "$1" "$4"
}

# The JVMs are warm by now.
switch_job() {
	for name in "${@:2}"; do flink_job "$name" "$1" $((${flink_warm_up:?} / 4 + 1)); done
}

# weir_against NAME LABEL TARGET [ENTRANT'S_NAME COMMAND...]
weir_against() {
	entrant weir flink_turn weir "$flink_seconds"
	entrant "$1" flink_turn netty "$flink_seconds"
	target least "$3"
	[ $# = 3 ] || entrant "${@:4}"
	race "$2, $buffer"
}

flink_on_one_host() {
	start_with weir n0 n0 1024 "${flink_weir:?}"
	start_with netty n0 n0 1024
	if wants host; then
		weir_against Netty 'host, 1024 B' 1.7
		switch_job 100 weir netty
		# Flink's own work on small records is the limit, which a job without a network shows.
		start_with local n0 '' 100
		weir_against Netty 'host, 100 B' 1.3 'one TaskManager' flink_turn local "$flink_seconds"
		flink_stop local
		switch_job 1024 weir
	fi
	! wants checkpoint || flink_checkpoints
	flink_stop weir netty
}

flink_checkpoints() {
	start_with bloated n0 n0 1024 "$flink_weir" -Dweir.debloat.enabled=false
	entrant weir flink_turn weir "$flink_seconds"
	entrant 'weir, not debloated' flink_turn bloated "$flink_seconds"
	target least 0.95
	race "none slow, $buffer"
	flink_stop bloated

	switch_job slow weir netty
	# A JVM's first checkpoint also loads the classes for it.
	for name in weir netty; do flink_checkpoint $name >/dev/null; done
	entrant weir flink_checkpoint weir
	entrant Netty flink_checkpoint netty
	# Netty's take seconds each.
	rounds=$((${rounds:?} / 3 + 1)) direction=none race "checkpoint ms, $buffer" .milliseconds
	row '' "weir, at most 200 ms" "$(statistics 'if map(.turns[0].milliseconds) | median <= 200 then "met" else "MISSED" end' <rounds.json)"
}

# offloads on|off
offloads() {
	for host in n0 n1; do on $host ethtool -K eth0 tso "$1" gso "$1" tx-udp-segmentation "$1" >/dev/null; done
}

# lose_on_veth PER_MILLE: each host drops that share of the packets that reach it.
lose_on_veth() {
	for host in n0 n1; do
		on $host nft "flush ruleset; add table netdev loss
			add chain netdev loss input { type filter hook ingress device eth0 priority 0; }
			add rule netdev loss input numgen random mod 1000 < $1 drop"
	done
}

flink_on_veth() {
	start_with weir n0 n1 1024 "$flink_weir" -Dweir.{security.trusted-network=true,network.mtu="${mtu:?}"}
	start_with netty n0 n1 1024
	! wants veth || weir_against Netty 'veth, 1024 B' 1
	if wants loss; then
		offloads off
		lose_on_veth 10
		weir_against Netty '1% loss, 1024 B' 2
		for host in n0 n1; do on $host nft flush ruleset; done
		offloads on
	fi
	flink_stop weir netty
}

flink_with_a_key() {
	local ssl=-Dsecurity.ssl.internal
	[ -e key ] || weir keygen key 2>/dev/null
	[ -e store ] || keytool -genkeypair -alias flink -dname CN=flink -keyalg RSA -keystore store \
		-storepass benchmark 2>/dev/null
	start_with weir n0 n1 1024 "$flink_weir" -Dweir.{security.key-file="$PWD/key",network.mtu="$mtu"}
	start_with netty n0 n1 1024 "$ssl.enabled=true" "$ssl".{keystore,truststore}="$PWD/store" \
		"$ssl".{keystore,truststore,key}-password=benchmark
	weir_against 'Netty, TLS' 'key, 1024 B' 1.8
	flink_stop weir netty
}

section_flink() {
	have_flink || return 0
	# shellcheck disable=SC2034,SC2154 # flink.sh of the peers has both
	local flink_jvm=("${flink_stateless_jvm[@]}")
	heading "Flink on weir against Flink on Netty, by the size of its buffers; the veth has MTU $mtu" first/this
	for buffer in ${FLINK_BUFFERS:-32kb 256kb}; do
		! wants host checkpoint || flink_on_one_host
		! wants veth loss || flink_on_veth
		! wants key || flink_with_a_key
	done
}
