#!/bin/busybox sh
# shellcheck shell=sh
# The guest's first process. It lays a writable disk over the host's files, and runs /out/script there.
set -e
/bin/busybox --install -s /bin
mkdir -p /dev /proc /host /disk /out
mount -t devtmpfs none /dev
while read -r module; do
    insmod "/modules/$module"
done </modules/order

mount -t 9p -o trans=virtio,version=9p2000.L,ro,cache=loose,msize=512000 host /host
mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000 out /out
mount -t ext4 /dev/vda /disk
# Shows the host's folder $1 as $2.
overlay() {
    layer=$(mktemp -d -p /disk)
    mkdir -p "$layer/upper" "$layer/work" "$2"
    mount -t overlay -o "lowerdir=/host$1,upperdir=$layer/upper,workdir=$layer/work" none "$2"
}
overlay "$(cat /out/root)" /new
while read -r folder; do
    overlay "$folder" "/new$folder"
done </out/shared
mkdir -p /new/proc /new/sys /new/dev /new/out /new/tmp /new/var/tmp
mount --move /out /new/out
mount -t proc none /new/proc
mount -t sysfs none /new/sys
mount -t cgroup2 -o nsdelegate none /new/sys/fs/cgroup
mount -t devtmpfs none /new/dev
mkdir /new/dev/shm
mount -t tmpfs none /new/dev/shm
echo '+cpu +memory +pids' >/new/sys/fs/cgroup/cgroup.subtree_control
ip link set lo up

# A reboot ends QEMU, which runs with `-no-reboot`.
exec switch_root /new /bin/sh -c "sh /out/script; sleep 0.2; echo b >/proc/sysrq-trigger"
