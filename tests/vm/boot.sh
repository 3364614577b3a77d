#!/usr/bin/env bash
# boot.sh [SCRIPT]: runs a script, by default tests/vm/guest.sh, in an emulated machine with an
# IOMMU, two NUMA nodes and two e1000e NICs on one hub. The guest sees this machine's files,
# read-only, and has no other network. Needs neither root nor KVM.
set -euo pipefail
cd "$(dirname "$0")/../.."
script=${1:-tests/vm/guest.sh}
work=build/vm

modules=(
	9p 9pnet 9pnet_virtio netfs fscache
	virtio virtio_ring virtio_pci virtio_pci_legacy_dev virtio_pci_modern_dev
	vfio vfio_virqfd vfio_iommu_type1 vfio-pci vfio-pci-core irqbypass
	e1000e veth 8021q garp mrp stp llc
)

# Unpacked, not installed, so that this machine's boot is left alone.
fetch_kernel() {
	local package module
	package=$(apt-cache depends linux-image-amd64 | awk '/Depends: linux-image/ { print $2; exit }')
	echo "Fetching $package" >&2
	rm -rf "$work"
	mkdir -p "$work/package" "$work/modules"
	(cd "$work" && apt-get download -qq "$package" 2> >(grep -v unsandboxed >&2))
	dpkg-deb --extract "$work"/*.deb "$work/package"
	for module in "${modules[@]}"; do
		find "$work/package" -name "$module.ko*" -exec cp {} "$work/modules" \;
	done
	cp "$work"/package/boot/vmlinuz-* "$work/vmlinuz"
	rm -rf "$work/package" "$work"/*.deb
}

make_initrd() {
	rm -rf "$work/root"
	mkdir -p "$work/root/bin"
	cp "$(command -v busybox)" "$work/root/bin"
	cp tests/vm/init.sh "$work/root/init"
	cp -r "$work/modules" "$work/root"
	(cd "$work/root" && find . | cpio --quiet --create --format=newc) >"$work/initrd"
}

# The second NIC is behind a bridge on NUMA node 1. The first has no node, as on many real boards.
boot() {
	local share=security_model=none,readonly=on,multidevs=remap
	timeout --foreground 900 qemu-system-x86_64 -nodefaults -display none -serial stdio -no-reboot \
		-accel tcg -cpu max,vendor=GenuineIntel -machine q35,kernel-irqchip=split \
		-device intel-iommu,intremap=on \
		-smp 4,sockets=2,cores=2 -m 2G \
		-object memory-backend-ram,id=memory0,size=1G -numa node,memdev=memory0,cpus=0-1 \
		-object memory-backend-ram,id=memory1,size=1G -numa node,memdev=memory1,cpus=2-3 \
		-netdev hubport,id=wire0,hubid=0 -netdev hubport,id=wire1,hubid=0 \
		-device e1000e,netdev=wire0,addr=4,romfile= \
		-device pxb-pcie,id=far,bus_nr=128,numa_node=1,addr=5 \
		-device pcie-root-port,id=far-port,bus=far,chassis=1 \
		-device e1000e,netdev=wire1,bus=far-port,romfile= \
		-fsdev "local,id=host,path=/,$share" \
		-device virtio-9p-pci,fsdev=host,mount_tag=host,bus=pcie.0 \
		-fsdev "local,id=source,path=.,$share" \
		-device virtio-9p-pci,fsdev=source,mount_tag=source,bus=pcie.0 \
		-kernel "$work/vmlinuz" -initrd "$work/initrd" \
		-append "console=ttyS0 quiet loglevel=1 panic=-1 intel_iommu=on mitigations=off -- $script" \
		</dev/null
}

[ -f "$work/vmlinuz" ] || fetch_kernel
make_initrd
boot | tee "$work/console.log"
grep -q '^guest status: 0' "$work/console.log"
