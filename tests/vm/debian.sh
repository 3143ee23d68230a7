#!/bin/bash
# What the builders of the VM's images share.

# bootstrap SUITE ROOT OPTION...: mmdebstrap, with the host's mirror and its way there, since it reads none of the host's
# apt configuration. A backports suite is laid over its release.
bootstrap() {
  local suite=${1%-backports} root=$2 mirror sources=()
  # shellcheck disable=SC2016 # apt expands the field
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' 'Created-By: Packages' |
    sed -n '/^https\?:/{p;q}' || true)
  [[ ! $mirror ]] || sources=("$mirror")
  [[ $suite == "$1" ]] || sources+=("deb $mirror $1 main")
  apt-config dump | grep -iE '^Acquire::(https?::[^ ]+|Check-Valid-Until|Check-Date) "[^"]' >"$root.apt.conf" || true
  echo 'Acquire::Retries "3";' >>"$root.apt.conf"
  INITRD=No mmdebstrap --mode=root --keyring=/usr/share/keyrings/debian-archive-keyring.gpg --aptopt="$root.apt.conf" \
    "${@:3}" "$suite" "$root" "${sources[@]}"
  rm "$root.apt.conf"
}
