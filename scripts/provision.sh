# shellcheck shell=bash
# Sourced by the other scripts: chooses an MPI, installs what is missing, and sets the paths.
#
# USE_MPI overrides the choice: system, debian (its Open MPI), mpich, mvapich, or openmpi-VERSION.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/ftckpt
default_mpi=openmpi-5.0.8

say() { echo "${0##*/}: $*" >&2; }

die() {
    say "$@"
    exit 1
}

have() { command -v "$1" >/dev/null; }

# Shows a command's output only if it fails.
quietly() {
    local output
    output=$(set -o pipefail && "$@" 2>&1 </dev/null | tr -d '\0') && return
    echo "$output" >&2
    return 1
}

prepend() { [[ :${!1:-}: = *:$2:* ]] || export "$1=$2${!1:+:${!1}}"; }

append() { [[ :${!1:-}: = *:$2:* ]] || export "$1=${!1:+${!1}:}$2"; }

# Runs a function while no other script changes the cache.
exclusively() {
    mkdir -p "$cache" || die "cannot write to $cache; set XDG_CACHE_HOME to another directory"
    {
        flock 9
        "$@" 9>&-
    } 9>"$cache/lock"
}

find_conda() { command -v micromamba || command -v mamba || command -v conda; }

conda_install() {
    local prefix=$1 conda verb=(create)
    shift
    conda=$(find_conda) || die "$* must be added to $prefix, which takes micromamba, mamba or conda"
    if [ -e "$prefix/conda-meta/history" ]; then verb=(install --freeze-installed); else rm -rf "$prefix"; fi
    say "installing $* from conda-forge into $prefix"
    quietly "$conda" "${verb[@]}" -y -q -p "$prefix" -c conda-forge --override-channels "$@" ||
        die "$conda failed; USE_MPI=system builds with the MPI on your PATH instead"
    # Only static linking needs hwloc's private requirements, whose files conda leaves out.
    [ ! -e "$prefix/lib/pkgconfig/hwloc.pc" ] || sed -i /^Requires.private/d "$prefix/lib/pkgconfig/hwloc.pc"
}

debian_install() {
    say "installing $* with apt-get"
    export DEBIAN_FRONTEND=noninteractive
    # One unreachable source fails the update, though the others may have all that is needed.
    quietly apt-get update || true
    quietly apt-get -o DPkg::Lock::Timeout=300 install -y --no-install-recommends "$@" ||
        die "apt-get could not install $*"
}

# Without root: unpacks packages, and those that they need and the system lacks, into the cache.
debian_unpack() {
    local state=$cache/apt package
    local apt=(apt-get -o "Dir::State::lists=$state/lists" -o "Dir::Cache=$state" -o Debug::NoLocking=1)
    say "unpacking $* into $cache/debian"
    mkdir -p "$state/lists/partial" "$state/archives/partial"
    quietly "${apt[@]}" update || true
    mkdir -p "$cache/debian/usr/share/aclocal"
    quietly "${apt[@]}" install -y --download-only --no-install-recommends "$@" ||
        die "apt-get could not download $*"
    for package in "$state"/archives/*.deb; do dpkg-deb -x "$package" "$cache/debian"; done
    rm -rf "$state"
    relocate_unpacked "$cache/debian"
}

relocate_unpacked() {
    local file target
    find "$1" -name '*.pc' -type f -exec sed -i "s|^\([a-z_]*\)=/usr|\1=$1/usr|" {} +
    # Slurm's plain names come from update-alternatives, which unpacking does not run.
    for file in "$1"/usr/sbin/*-wlm; do [ ! -e "$file" ] || ln -sf "$file" "${file%-wlm}"; done
    # An unpacked gfortran looks for the rest of GCC beside itself.
    for target in "$1"/usr/{lib,libexec}/gcc/*/*/; do
        [ ! -d "${target#"$1"}" ] || cp -rsn "${target#"$1"}." "$target"
    done
    # Links to libraries that the system already had.
    while read -r file; do
        target=$(realpath -m "$file")
        [ ! -e "${target#"$1"}" ] || ln -sf "${target#"$1"}" "$file"
    done < <(find "$1" -name '*.so' -xtype l)
}

use_cached_tools() {
    local directory
    if [ -d "$cache/tools" ]; then
        append PATH "$cache/tools/bin"
        append PKG_CONFIG_PATH "$cache/tools/lib/pkgconfig"
        append ACLOCAL_PATH "$cache/tools/share/aclocal"
        # conda's autotools do not look in the system's directories by themselves.
        for directory in /usr/{lib64,lib,share}/pkgconfig; do
            [ ! -d "$directory" ] || append PKG_CONFIG_PATH "$directory"
        done
        [ ! -d /usr/share/aclocal ] || append ACLOCAL_PATH /usr/share/aclocal
    fi
    if [ -d "$cache/debian" ]; then
        append ACLOCAL_PATH "$cache/debian/usr/share/aclocal"
        for directory in "$cache"/debian/{usr/,}{bin,sbin}; do append PATH "$directory"; done
        for directory in "$cache"/debian/{usr/,}lib/*-linux-gnu{,/slurm-wlm}; do
            [ -d "$directory" ] || continue
            append LD_LIBRARY_PATH "$directory"
            append PKG_CONFIG_PATH "$directory/pkgconfig"
        done
    fi
}

is_present() {
    case $1 in
    pc:*) pkg-config --exists "${1#pc:}" ;;
    rt:*) have clang && compgen -G "$(clang -print-runtime-dir)/libclang_rt.${1#rt:}[-.]*" >/dev/null ;;
    *) have "$1" ;;
    esac
}

# Prints the rows of scripts/packages in a group, less the group's name.
rows() {
    local group rest
    while read -r group rest; do
        [ "$group" != "$1" ] || echo "$rest"
    done <"$root/scripts/packages"
}

missing_rows() {
    local probe rest
    while read -r probe rest; do
        is_present "$probe" || echo "$probe $rest"
    done < <(rows "$1")
}

install_group() {
    local debian conda names to_install=() to_conda=() to_unpack=() lacking=()
    use_cached_tools
    while read -r _ debian conda; do
        if [ "$EUID" = 0 ] && have apt-get; then
            IFS=, read -r -a names <<<"${debian#+}"
            to_install+=("${names[@]}")
        elif [[ $debian = +* ]] && have apt-get; then
            to_unpack+=("${debian#+}")
        elif [ "$conda" != - ] && find_conda >/dev/null; then
            IFS=, read -r -a names <<<"$conda"
            to_conda+=("${names[@]}")
        else
            lacking+=("${debian#+}")
        fi
    done < <(missing_rows "$1")
    if ((${#lacking[@]})); then
        find_conda >/dev/null || say "with micromamba, mamba or conda on the PATH, most packages need no root"
        die "ask an administrator for these packages (Debian's names): ${lacking[*]}"
    fi
    ((${#to_install[@]} == 0)) || debian_install "${to_install[@]}"
    ((${#to_conda[@]} == 0)) || conda_install "$cache/tools" "${to_conda[@]}"
    ((${#to_unpack[@]} == 0)) || debian_unpack "${to_unpack[@]}"
    use_cached_tools
}

# Makes sure of these groups of scripts/packages.
provide() {
    local group missing
    for group; do
        [ -n "$(missing_rows "$group")" ] || continue
        exclusively install_group "$group"
        missing=$(missing_rows "$group" | cut -d' ' -f1)
        [ -z "$missing" ] || die "still missing after installing: ${missing//$'\n'/ }"
    done
}

# The same test as configure's.
has_ulfm() {
    printf '#include <mpi.h>\n#include <mpi-ext.h>\n#ifndef OMPI_HAVE_MPI_EXT_FTMPI\n#error\n#endif\n' |
        "$1" -E -x c - &>/dev/null
}

choose_mpi() {
    if have mpicc && have mpirun && has_ulfm mpicc; then
        echo system
    elif [ -e "$cache/$default_mpi/bin/mpicc" ] || find_conda >/dev/null; then
        echo "$default_mpi"
    else
        say "found no MPI with ULFM, and no micromamba, mamba or conda to install one with:" \
            "using the system's MPI, so only relaunch recovery is available"
        echo system
    fi
}

missing_from_environment() {
    local prefix=$1 package found
    while read -r _ _ package; do
        found=("$prefix/conda-meta/${package%=*}"-[0-9]*.json)
        [ -e "${found[0]}" ] || echo "$package"
    done < <(echo "- - $2" && rows library)
    [ -e "$prefix/.wrappers" ] || echo wrappers
}

complete_environment() {
    local prefix=$1 packages
    mapfile -t packages < <(missing_from_environment "$@" | grep -vx wrappers)
    ((${#packages[@]} == 0)) || conda_install "$prefix" "${packages[@]}"
    # The wrappers name conda's compilers. With the system's, they work outside scripts/env too.
    find "$prefix/bin" "$prefix/share" -maxdepth 2 -type f \
        \( -name '*-wrapper-data.txt' -o -name mpicc -o -name mpicxx -o -name mpifort \) -exec sed -i -E \
        '/^(compiler|CC|CXX|FC)=/{s/[a-z0-9_]+-conda-linux-gnu-//; s/(="?)cc/\1gcc/; s/(="?)c\+\+/\1g++/}' {} +
    : >"$prefix/.wrappers"
}

use_conda_mpi() {
    local prefix=$cache/$USE_MPI
    [ -z "$(missing_from_environment "$prefix" "$1")" ] || exclusively complete_environment "$prefix" "$1"
    prepend PATH "$prefix/bin"
    prepend PKG_CONFIG_PATH "$prefix/lib/pkgconfig"
    [[ $USE_MPI != openmpi-* ]] || append PKG_CONFIG_PATH "$cache/pmix"
}

unpack_pmix_headers() {
    local state=$cache/pmix.part headers
    local apt=(apt-get -o "Dir::State::lists=$state/lists" -o "Dir::Cache=$state" -o Debug::NoLocking=1)
    [ ! -e "$cache/pmix/pmix.pc" ] || return 0
    say "unpacking the headers of libpmix-dev into $cache/pmix"
    rm -rf "$state" "$cache/pmix"
    mkdir -p "$state/lists/partial"
    (cd "$state" && { apt-get download libpmix-dev &>/dev/null ||
        { quietly "${apt[@]}" update; quietly "${apt[@]}" download libpmix-dev; }; }) || return
    dpkg-deb -x "$state"/libpmix-dev*.deb "$state/files" || return
    headers=$(find "$state/files" -name pmix_server.h -type f -print -quit)
    mkdir "$cache/pmix" && cp "${headers%/*}"/*.h "$cache/pmix" || return
    printf 'Name: pmix\nDescription: headers\nVersion: %s\nCflags: -I%s\nLibs: -lpmix\n' \
        "$(dpkg-deb -f "$state"/libpmix-dev*.deb Version)" "$cache/pmix" >"$cache/pmix/pmix.pc"
    rm -rf "$state"
}

# conda-forge's Open MPI has OpenPMIx's library but not its headers, for which Debian's do.
provide_pmix() {
    [[ ${USE_MPI:-} = openmpi-* ]] && ! is_present pc:pmix || return 0
    if ! have apt-get || ! exclusively unpack_pmix_headers; then
        say "going on without OpenPMIx's headers, and so without --launcher pmix"
    fi
}

use_debian_mpi() {
    local command
    provide debian library
    mkdir -p "$cache/debian-mpi"
    for command in mpicc mpicxx mpifort mpirun; do
        # Open MPI's wrappers read their own name, which a link would change.
        [ -x "$cache/debian-mpi/$command" ] ||
            printf '#!/bin/sh\nexec /usr/bin/%s.openmpi "$@"\n' "$command" >"$cache/debian-mpi/$command"
        chmod +x "$cache/debian-mpi/$command"
    done
    prepend PATH "$cache/debian-mpi"
}

# Names the Python of that environment in FTCKPT_PYTHON, if it has been installed.
use_python() {
    [ ! -e "$cache/$1-$USE_MPI/bin/python" ] || export FTCKPT_PYTHON=$cache/$1-$USE_MPI/bin/python
}

# provide_python NAME PACKAGE...: an environment with an mpi4py for the chosen MPI, and those packages.
provide_python() {
    local name=$1 prefix=$cache/$1-$USE_MPI mpi=${USE_MPI/-/=}
    shift
    if [[ $USE_MPI != openmpi-* && $USE_MPI != mpich ]]; then
        say "conda-forge's mpi4py needs its own MPI; FTCKPT_PYTHON may name a Python for this one"
        return 1
    fi
    [ -e "$prefix/bin/pip" ] ||
        exclusively conda_install "$prefix" "$mpi" python=3.12 mpi4py numpy pip setuptools "$@"
    use_python "$name"
}

# Puts the chosen MPI, the libraries and the build tools on the paths.
use_mpi() {
    provide build
    export USE_MPI=${USE_MPI:-$(choose_mpi)}
    case $USE_MPI in
    system) provide mpi library ;;
    debian) use_debian_mpi ;;
    mpich | mvapich) use_conda_mpi "$USE_MPI" ;;
    openmpi-[0-9]*) use_conda_mpi "openmpi=${USE_MPI#openmpi-}" ;;
    *) die "USE_MPI is '$USE_MPI', and must be system, debian, mpich, mvapich or openmpi-VERSION" ;;
    esac
    use_python python
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
}

# PETSc and parallel HDF5 for the chosen MPI, in an environment apart from it. Sets `libraries`.
provide_libraries() {
    [[ $USE_MPI = openmpi-* ]] ||
        die "conda-forge's PETSc and HDF5 need its own Open MPI; set USE_MPI=$default_mpi"
    libraries=$cache/libraries-$USE_MPI
    [[ -e $libraries/include/petsc.h && -e $libraries/include/hdf5.h ]] ||
        exclusively conda_install "$libraries" "openmpi=${USE_MPI#openmpi-}" 'petsc=3.24=real*' \
            'hdf5=1.14=mpi_openmpi*'
}

require_plain_path() {
    [[ $1 != *[[:space:]\'\"\\\$\`\&\;\#\|\<\>\(\)\*\?:,]* ]] ||
        die "autotools cannot use '$1', since it has a space or a character special to the shell"
}

# configure_in DIRECTORY [OPTION...]. Starts afresh if the options or the MPI have changed.
configure_in() {
    local directory=$1 wanted
    shift
    require_plain_path "$root"
    provide_pmix
    wanted="$root $(command -v mpicc) $(command -v gfortran || true) $(pkg-config --modversion criterion 2>/dev/null || true) $(pkg-config --modversion pmix 2>/dev/null || true) $(pkg-config --modversion hdf5 2>/dev/null || true) $*"
    if [ -e "$directory/.options" ] && [ "$(<"$directory/.options")" != "$wanted" ]; then
        rm -rf "$directory"
    fi
    [ ! -e "$directory/Makefile" ] || return 0
    [ ! -e "$root/config.status" ] || die "the source tree itself is configured; run 'make distclean' there first"
    say "configuring ${directory#"$root/"}/"
    [[ -x $root/configure && -e $root/Makefile.in ]] || quietly autoreconf -i "$root" || die "autoreconf failed"
    mkdir -p "$directory"
    (cd "$directory" && quietly "$root/configure" "$@") || die "configure failed; see $directory/config.log"
    echo "$wanted" >"$directory/.options"
}

# Line numbers without variables, and a small shell for libtool, make the build a fifth quicker.
configure_for_tests() {
    CONFIG_SHELL=/bin/sh configure_in "$1" --enable-strict 'CFLAGS=-O2 -g1' "--prefix=$1/prefix" "--libdir=$1/prefix/lib"
}

# make_in DIRECTORY [TARGET...]
make_in() {
    local directory=$1
    shift
    say "building in ${directory#"$root/"}/"
    quietly make -s -k -C "$directory" -j"$(nproc)" AM_V_CC=@ AM_V_CCLD=@ "$@" || die "the build failed"
}

append PATH /usr/sbin
append PATH /sbin
use_cached_tools
