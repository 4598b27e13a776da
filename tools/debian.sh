#!/usr/bin/env bash
# Sourced by scripts that download Debian's packages without installing them.

apt_options=(-o APT::Sandbox::User=root)

# usage: use_release RELEASE FOLDER
# Points `apt_options` at another release, on the mirror that apt already uses. Its package lists
# go in FOLDER, and the host's own are left alone.
use_release() {
    local release=$1 apt=$2 mirror
    # shellcheck disable=SC2016 # apt expands it
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sort -u | head -n 1)
    if [[ ! $mirror ]]; then
        echo "apt knows no Debian mirror; try apt-get update" >&2
        return 1
    fi
    mkdir -p "$apt"/{lists/partial,cache,parts}
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $release" \
        main non-free >"$apt/list"
    apt_options+=(-o "Dir::Etc::sourcelist=$apt/list" -o "Dir::Etc::sourceparts=$apt/parts"
        -o "Dir::State::lists=$apt/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$apt/cache"
        -o Acquire::Languages=none)
    if ! apt-get "${apt_options[@]}" update -qq >&2; then
        echo "cannot read the package lists of $release" >&2
        return 1
    fi
}

# usage: use_architecture ARCH[@RELEASE] FOLDER
# The same for another processor, by default in the host's release.
use_architecture() {
    local release=${1#*@}
    [[ $1 == *@* ]] || release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    apt_options+=(-o "APT::Architecture=${1%@*}" -o "APT::Architectures=${1%@*}")
    use_release "$release" "$2"
}

# usage: download_packages FOLDER PACKAGE...
download_packages() {
    (cd "$1" && apt-get "${apt_options[@]}" download -qq "${@:2}") >&2
}
