#!/usr/bin/env bash
# `make dist`: packs what `make build` has made as a tarball, a .deb and an RPM, in target/dist/.
set -euo pipefail
cd "$(dirname "$0")/../.."
umask 022

from=mount-scripts/package
tools=$PWD/target/tools
stage=target/dist-stage
rm -rf "$stage" target/dist

# RHEL 8's. setup.sh installs the sysroot of this version.
oldest=2.28
if [[ -e $tools/sysroot/$(uname -m)-conda-linux-gnu/sysroot ]]; then
  binary=$stage/memloop
  $from/relink.sh "$tools/sysroot" $binary
  glibc=$($from/glibc.sh $binary $oldest)
else
  binary=target/release/memloop
  glibc=$($from/glibc.sh $binary)
  echo "dist: target/tools/sysroot lacks the sysroot of glibc $oldest, so these packages need glibc $glibc." >&2
  echo "dist: for RHEL 8 and its like, install micromamba, with which 'make dist' fetches the sysroot." >&2
fi
version=$("$binary" --version | cut -d' ' -f2)
mkdir -p target/dist "$stage"

# What goes under /usr/local or /usr.
name=memloop-$version-$(uname -m)
tree=$stage/$name
install -Ds -t "$tree/bin" "$binary"
install -D -t "$tree/sbin" $from/mount.memloop
install -Dm644 -t "$tree/share/memloop" target/java/adapter/memloop-hadoop.jar $from/memloop.toml
install -Dm644 -t "$tree/lib/systemd/system" $from/*.service
install -Dm644 $from/sysusers.conf "$tree/lib/sysusers.d/memloop.conf"
install -Dm644 -t "$tree/share/doc/memloop" README.md LICENSE
install -Dm644 -t "$tree/share/doc/memloop/docs" docs/*
mkdir -p "$tree/share/man/man1"
"$binary" --config /dev/null man "$tree/share/man/man1"
gzip -9n "$tree"/share/man/man1/*
for place in bash:bash-completion/completions/memloop zsh:zsh/site-functions/_memloop \
  fish:fish/vendor_completions.d/memloop.fish; do
  "$binary" --config /dev/null completions "${place%%:*}" | install -Dm644 /dev/stdin "$tree/share/${place#*:}"
done
tar -C "$stage" --owner=0 --group=0 --sort=name -czf "target/dist/$name.tar.gz" "$name"

mv "$tree" $stage/usr
sed "s/@VERSION@/$version/; s/@GLIBC@/$glibc/" $from/packages.toml >$stage/Cargo.toml
(
  cd $stage
  # Its own gzip is Zopfli, which takes minutes.
  "$tools/bin/cargo-deb" --no-build --no-strip --compress-type gzip --compress-system --output ../dist/ >/dev/null
  "$tools/bin/cargo-generate-rpm" --payload-compress gzip --output ../dist/
)
ls target/dist/*
