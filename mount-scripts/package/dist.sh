#!/usr/bin/env bash
# `make dist`: packs what `make build` has made as a tarball and a .deb, in target/dist/.
set -euo pipefail
cd "$(dirname "$0")/../.."
umask 022

from=mount-scripts/package
binary=target/release/memloop
version=$("$binary" --version | cut -d' ' -f2)
stage=target/dist-stage
rm -rf "$stage" target/dist
mkdir -p target/dist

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

if ! command -v dpkg-deb >/dev/null; then
  echo "dist: this machine has no dpkg-deb, so only the tarball is made" >&2
  exit
fi
deb=$stage/deb
mkdir -p "$deb/sbin"
mv "$tree" "$deb/usr"
# mount(8) looks for its helpers only there.
mv "$deb/usr/sbin/mount.memloop" "$deb/sbin/"
rmdir "$deb/usr/sbin"
mv "$deb/usr/share/zsh/site-functions" "$deb/usr/share/zsh/vendor-completions"
install -Dm644 -t "$deb/etc/memloop" $from/memloop.toml
install -D -t "$deb/DEBIAN" $from/postinst $from/prerm
echo /etc/memloop/memloop.toml >"$deb/DEBIAN/conffiles"
glibc=$(objdump -T "$binary" | grep -o 'GLIBC_[0-9.]*' | cut -d_ -f2 | sort -V | tail -1)
cat >"$deb/DEBIAN/control" <<EOF
Package: memloop
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: The MemLoop developers
Installed-Size: $(du -sk "$deb" | cut -f1)
Depends: libc6 (>= $glibc), libgcc-s1, fuse3, systemd | systemd-sysusers
Recommends: libgssapi-krb5-2
Section: admin
Priority: optional
Description: cache filesystem that makes iterative Hadoop jobs fast
 A FUSE cache in front of HDFS, a coordinator that sends tasks to their data,
 a leveler for stragglers, and the jar that connects unchanged jobs to them.
EOF
dpkg-deb -Zgzip --root-owner-group --build "$deb" target/dist >/dev/null
ls target/dist/*
