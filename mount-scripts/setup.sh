#!/usr/bin/env bash
# Installs what this machine lacks. `run`: what building and the local cluster need.
# `test`: that, and the linters and test tools. Python's tools go under target/.
# `dist`, `soak`, `bench-SUITE`: what those need besides.
set -euo pipefail
cd "$(dirname "$0")/.."

# command:Debian package
needs=(cc:build-essential javac:default-jdk-headless mvn:maven fusermount3:fuse3 python3:python3)
if [[ $1 == soak ]]; then
  needs+=(qemu-system-x86_64:qemu-system-x86 busybox:busybox-static modprobe:kmod mkfs.ext4:e2fsprogs)
  needs+=(krb5kdc:krb5-kdc kadmin.local:krb5-admin-server kinit:krb5-user)
  needs+=(systemd-analyze:systemd man:man-db rpm:rpm patchelf:patchelf)
fi
if [[ $1 == test ]]; then
  needs+=(shellcheck:shellcheck rsync:rsync git:git fio:fio tc:iproute2 mkfs.ext4:e2fsprogs openssl:openssl)
  needs+=(chromium:chromium chromedriver:chromium-driver)
fi

missing=()
for need in "${needs[@]}"; do
  command -v "${need%%:*}" >/dev/null || missing+=("${need#*:}")
done
if [[ $1 == test ]] && ! python3 -c 'import ensurepip' 2>/dev/null; then
  missing+=(python3-venv)
fi
if ((${#missing[@]})); then
  if ! command -v apt-get >/dev/null; then
    echo "setup: install this system's equivalents of: ${missing[*]}" >&2
    exit 1
  fi
  as_root=()
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
fi

if ! command -v cargo >/dev/null; then
  echo "setup: MemLoop needs Rust 1.95 or later; install it with rustup" >&2
  exit 1
fi

if [[ $1 == bench-mount && ! -e target/tools/rclone/bin/rclone ]]; then
  if command -v micromamba >/dev/null; then
    micromamba create -q -y -p "$PWD/target/tools/rclone" -c conda-forge rclone
  elif command -v rclone >/dev/null; then
    install -D "$(command -v rclone)" target/tools/rclone/bin/rclone
  else
    echo "setup: this suite needs rclone 1.68 or later; install it, or micromamba" >&2
    exit 1
  fi
fi

if [[ $1 == dist || $1 == soak ]]; then
  [[ -e target/tools/bin/cargo-generate-rpm ]] || echo "Building cargo-deb and cargo-generate-rpm" >&2
  # They run for seconds, so optimising them would not pay.
  cargo install --quiet --locked --debug --root target/tools --no-default-features --features gzip cargo-deb@3.8.0
  cargo install --quiet --locked --debug --root target/tools cargo-generate-rpm@0.21.1
  # dist.sh does without the sysroot, and says so. The machine's libgcc needs the machine's glibc.
  if [[ ! -e target/tools/sysroot ]] && command -v micromamba >/dev/null; then
    platform=$(uname -m)
    micromamba create -q -y -p "$PWD/target/tools/sysroot" --override-channels -c conda-forge \
      "sysroot_linux-${platform#x86_}=2.28" libgcc || rm -rf target/tools/sysroot
  fi
fi

fetch_jar() {
  mvn -q -B org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy \
    -Dartifact="$1" -DoutputDirectory="target/tools/$2"
}

if [[ $1 == soak ]]; then
  cargo install --quiet --locked --root target/tools pjdfstest@0.2.2 fsx@0.3.2
  for jar in org.junit.platform:junit-platform-console-standalone:1.14.2 org.assertj:assertj-core:3.27.3; do
    fetch_jar "$jar" junit
  done
fi

if [[ $1 == soak || $1 == bench-programs ]]; then
  PYTHONPATH=mount-scripts python3 -B -m localcluster.programs
  if [[ ! -e target/tools/spark/pyspark ]]; then
    target/venv/bin/pip install -q --disable-pip-version-check --target target/tools/spark pyspark==3.5.6
  fi
fi

if [[ $1 == test ]]; then
  if ! cargo clippy --version >/dev/null 2>&1 || ! cargo fmt --version >/dev/null 2>&1; then
    rustup component add clippy rustfmt
  fi
  if ! compgen -G 'target/tools/japicmp/*.jar' >/dev/null; then
    fetch_jar com.github.siom79.japicmp:japicmp:0.26.1:jar:jar-with-dependencies japicmp
  fi
  if ! cmp -s tests/requirements.txt target/venv/requirements.txt; then
    python3 -m venv target/venv
    target/venv/bin/pip install -q --disable-pip-version-check -r tests/requirements.txt
    cp tests/requirements.txt target/venv/
  fi
fi
