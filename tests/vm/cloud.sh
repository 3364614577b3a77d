# shellcheck shell=bash
# A virtual machine as clouds have them: no IOMMU, and virtio-net with RSS and an MTU of 1450. The
# kernel keeps the third NIC, which is behind a router. Run by boot.sh.
# shellcheck source=tests/vm/guest.sh
source "$SOURCE/tests/vm/guest.sh"

first=0000:00:04.0
second=0000:00:05.0
ip link set eth2 up
ip address add fd00:2::1/64 dev eth2 nodad
ip route add ::/0 via fd00:2::fe
emulated_nodes "address: 10.0.0.1, device: '$first', vlan: 7, workers: 2" \
	"address: 10.0.0.2, device: '$second', vlan: 7, workers: 2"

# Debian's kernel lacks VFIO's no-IOMMU mode.
step "the doctor names the driver that works without an IOMMU, and spares the default route"
exits 1 weir doctor job.yaml --node a -D nodes.a.device=0000:00:06.0 >doctor.txt
says doctor.txt "failure +driver +eth2 carries the default route"
exits 1 weir doctor job.yaml --node a >doctor.txt
says doctor.txt "bind=uio_pci_generic $first"
bind_to uio_pci_generic $first $second
echo 600 >/proc/sys/vm/nr_hugepages
weir doctor job.yaml

step "an ordinary user is told which capabilities are missing, and runs with them"
ulimit -l unlimited
exits_saying 1 'CAP_SYS_ADMIN and CAP_DAC_OVERRIDE' as_nobody port-probe job.yaml 0 0
capabilities=+sys_admin,+dac_override
setpriv --reuid=65534 --regid=65534 --clear-groups --inh-caps=$capabilities --ambient-caps=$capabilities \
	./nobodys-port-probe job.yaml 0 0 network.mtu=1450

step "too large an MTU is refused"
exits_saying 2 '-D network.mtu=1450' port-probe job.yaml 0 0 network.mtu=1500

step "selftest, on a VLAN"
weir selftest job.yaml --node a,b --records 20000 --seconds 0.3 --wait 3min --out report.txt || { cat report.txt && false; }
says report.txt 'largest packet 1450 bytes'
says report.txt 'channels, .*MTU 1450'
exits 1 grep ' 2048 RX' report.txt # the driver cuts its rings to 256
says report.txt '^skipped +flow rules'
says report.txt '^passed +RSS +.* 0 of [0-9,]+ frames'
says report.txt '^passed +software hand-off +.* [1-9][0-9,]* of [0-9,]+ frames'
says report.txt '^passed +kill +.*rolled back'

step "RSS steers IPv6"
emulated_nodes "address: 'fd00:1::1', gateway: 'fd00:1::fe', device: '$first', workers: 2" \
	"address: 'fd00:1::2', device: '$second', workers: 2"
delivers_all
holds summary.json '.network.frames_handed_off == 0'

step "a node on a NIC and a kernel node run over IPv6 across the router"
delivers_all -D nodes.b.device=kernel -D nodes.b.address=fd00:2::1
