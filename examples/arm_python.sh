#!/bin/sh
# Makes DIR/python: an aarch64 Python with LiteRT, which runs under qemu-user.
#
#   examples/arm_python.sh DIR
#   opgrid run zips --backend litert-xnnpack --python DIR/python
#
# It needs Debian 12, whose Python is 3.11. It needs no root, and installs nothing on the host.
set -eu
dir=$(realpath -m "$1")
constraints=$(dirname "$0")/../constraints.txt

# unpack ARCHITECTURE FOLDER PACKAGE...: apt with a state of its own, which starts empty.
unpack() {
  architecture=$1 folder=$2 state=$dir/apt-$1
  shift 2
  mkdir -p "$state/lists/partial" "$state/archives/partial" "$folder"
  : >"$state/status"
  cat >"$state/apt.conf" <<END
APT::Architecture "$architecture";
#clear APT::Architectures;
APT::Architectures { "$architecture"; };
APT::Install-Recommends "false";
APT::Sandbox::User "$(id -un)";
#clear APT::Update::Post-Invoke;
Dir::Cache "$state";
Dir::State::Lists "$state/lists";
Dir::State::status "$state/status";
END
  apt-get -qq -c "$state/apt.conf" update
  apt-get -qq -c "$state/apt.conf" install --yes --download-only "$@"
  for package in "$state"/archives/*.deb; do dpkg-deb --extract "$package" "$folder"; done
  rm -r "$state"
}

unpack arm64 "$dir/root" python3.11 libstdc++6
unpack "$(dpkg --print-architecture)" "$dir/qemu" qemu-user-static
"${PYTHON:-python3}" -m pip install --quiet --upgrade --constraint "$constraints" --no-deps \
  --target "$dir/packages" --python-version 3.11 --only-binary :all: \
  --platform manylinux_2_27_aarch64 --platform manylinux_2_28_aarch64 \
  ai-edge-litert ml_dtypes numpy

# qemu prefers files under this root to the host's. Without these, LiteRT's cpuinfo library takes
# the host's cores for Arm ones, and crashes on how they share their caches.
cpus=$dir/root/sys/devices/system/cpu
mkdir -p "$dir/root/proc" "$cpus/cpu0/topology" "$cpus/cpu0/cache/index2"
for file in possible present cpu0/topology/cluster_cpus_list cpu0/topology/core_siblings_list \
  cpu0/cache/index2/shared_cpu_list; do echo 0 >"$cpus/$file"; done
printf '%s\t: %s\n' processor 0 'CPU implementer' 0x41 'CPU architecture' 8 'CPU variant' 0x4 \
  'CPU part' 0xd0b 'CPU revision' 1 >"$dir/root/proc/cpuinfo"

cat >"$dir/python" <<'END'
#!/bin/sh
here=$(dirname "$(realpath "$0")")
# The CPU decides which kernels run: cortex-a53 has plain NEON, and cortex-a76 dot products too.
export QEMU_CPU="${QEMU_CPU:-cortex-a76}" PYTHONHOME="$here/root/usr" PYTHONPATH="$here/packages"
export PYTHONPYCACHEPREFIX="$here/bytecode" PYTHONDONTWRITEBYTECODE= OPENBLAS_NUM_THREADS=1
exec "$here/qemu/usr/bin/qemu-aarch64-static" -L "$here/root" "$here/root/usr/bin/python3.11" "$@"
END
chmod +x "$dir/python"
