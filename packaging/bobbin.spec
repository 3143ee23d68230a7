# `make rpm` chooses these as `make` does.
%bcond_without checkpoints
%bcond_without docker
%bcond_without libcgroup
%bcond_without mpi
%bcond_without selinux
%bcond_without yarn

%global left_out %{!?with_checkpoints:checkpoints} %{!?with_docker:docker} %{!?with_libcgroup:libcgroup} %{!?with_mpi:mpi} %{!?with_selinux:selinux}
%global settings PREFIX=%{_prefix} WITHOUT='%{left_out}' %{!?with_yarn:MAVEN=} %{?built_with:CXXFLAGS='%{built_with}' CPPFLAGS= LDFLAGS=}
%global programs %{_prefix}/libexec/bobbin
%{!?_unitdir:%global _unitdir %{_prefix}/lib/systemd/system}
# The programs have no debugging information unless CXXFLAGS asks for it.
%global debug_package %{nil}
%global _build_id_links none

Name:           bobbin
Version:        0.2.0
Release:        1%{?dist}
Summary:        Container executor for Hadoop YARN that pauses instead of killing
License:        Apache-2.0
Group:          System/Daemons
URL:            https://bobbin.example
Source0:        %{url}/bobbin-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64

BuildRequires:  gcc-c++ >= 11, make, glibc-static, libstdc++-static
BuildRequires:  asio-devel, cli11-devel, expected-devel, json-devel
BuildRequires:  pkgconfig(libarchive), pkgconfig(libcap), pkgconfig(libcurl), pkgconfig(libseccomp), pkgconfig(libzstd)
BuildRequires:  pkgconfig(mount), pkgconfig(openssl), pkgconfig(pugixml), pkgconfig(re2), pkgconfig(sqlite3), pkgconfig(zlib)
%{?with_checkpoints:BuildRequires: pkgconfig(libnftables)}
%{?with_libcgroup:BuildRequires: pkgconfig(libcgroup) >= 2}
%{?with_mpi:BuildRequires: pkgconfig(pmix) >= 4.1.3}
%{?with_selinux:BuildRequires: pkgconfig(libselinux)}
%{?with_yarn:BuildRequires: maven}
Requires:       ca-certificates, shadow-utils, util-linux
%{?with_selinux:Requires: (bobbin-selinux = %{version}-%{release} if selinux-policy-targeted)}

%description
Bobbin runs YARN containers on a Linux node. It can pause them, give them new
files and upgrade them in place. It takes the place of Hadoop's
container-executor under an unmodified NodeManager, and also works alone.

After installing it, run "bobbin setup".

%package checkpoints
Summary:        Checkpoints and moves for Bobbin
Group:          System/Daemons
Requires:       bobbin = %{version}-%{release}
Requires:       criu >= 3.19
%description checkpoints
With this module, Bobbin saves a running container with CRIU, keeps it through
a reboot, and moves it to another node.

%package docker
Summary:        Docker containers for Bobbin
Group:          System/Daemons
Requires:       bobbin = %{version}-%{release}
%description docker
With this module, Bobbin runs containers through Docker's engine, also from
images that are shipped as files.

%package mpi
Summary:        MPI jobs for Bobbin
Group:          System/Daemons
Requires:       bobbin = %{version}-%{release}
%description mpi
This is Bobbin's stock service, which starts a container's children and joins
them into an MPI job through PMIx.

%package selinux
Summary:        SELinux policy module for Bobbin
Group:          System/Daemons
BuildArch:      noarch
Requires:       bobbin = %{version}-%{release}
Requires:       make, policycoreutils, selinux-policy-devel
%description selinux
The module is built against this system's policy when it is installed.

%package yarn
Summary:        Bobbin's plug-in for YARN
Group:          System/Daemons
BuildArch:      noarch
%description yarn
With this plug-in on their class paths, a ResourceManager and its NodeManagers
pause containers instead of killing them. Hadoop itself is not in this package.

%prep
%setup -q

%build
make %{?_smp_mflags} %{settings}

%install
make install %{settings} DESTDIR=%{buildroot}
install -m 755 packaging/activate packaging/retire packaging/retire-module %{buildroot}%{programs}
gzip -9n %{buildroot}%{_mandir}/man?/*
strip %{buildroot}%{_bindir}/* %{buildroot}%{programs}/bobbin-*
(cd %{buildroot}%{_datadir}/zsh && [ ! -d vendor-completions ] || mv vendor-completions site-functions)
%if %{with selinux}
install -D -m 644 -t %{buildroot}%{_datadir}/bobbin/selinux selinux/bobbin*
install -m 755 selinux/install %{buildroot}%{_datadir}/bobbin/selinux
%endif

%check
# The tests need root, and make cgroups and mounts.
%{buildroot}%{_bindir}/bobbin --version | grep -qxF 'bobbin %{version}'

%post
if [ "$1" = 1 ]; then
  systemctl --quiet enable bobbin.service || :
elif [ -d /var/lib/bobbin/run ]; then
  # The new helper has come without its group and setuid bit, and the transaction may go on for minutes.
  %{_bindir}/bobbin setup >/dev/null 2>&1 || :
fi

%posttrans
# By now the modules' packages are in place too.
%{programs}/activate || :

%preun
if [ "$1" = 0 ]; then
  %{programs}/retire %{_prefix} /var/lib/bobbin bobbin || exit 1
  systemctl --quiet disable bobbin.service || :
fi

%postun
# Once its file is gone, the containers' unit no longer refuses to stop. It was seen to be empty above.
if [ "$1" = 0 ] && [ -d /run/systemd/system ]; then
  systemctl daemon-reload || :
  systemctl stop bobbin-reboot.service bobbin-boot.service bobbin-containers.service 2>/dev/null || :
  rmdir /run/bobbin-containers 2>/dev/null || :
fi

%files
%license LICENSE
%{_bindir}/bobbin
%{_bindir}/bobbind
%{_bindir}/container-executor
%dir %{programs}
%{programs}/activate
%{programs}/retire
%{programs}/retire-module
%{programs}/bobbin-admin
%{programs}/bobbin-filter
# `bobbin setup` gives it the service account's group, and makes it setuid.
%verify(not group mode) %{programs}/bobbin-helper
%{programs}/bobbin-init
%{programs}/bobbin-localizer
%{programs}/bobbin-module-devices
%{programs}/bobbin-module-exec
%{programs}/bobbin-module-fuse
%{programs}/bobbin-module-movable
%{programs}/bobbin-module-runc
%{programs}/bobbin-module-service
%{programs}/bobbin-module-swap
%{programs}/bobbin-module-traffic
%{programs}/bobbin-monitor
%{programs}/bobbin-mover
%{programs}/bobbin-unit
%{programs}/bobbin-worker
%{_unitdir}/bobbin*
%{_datadir}/bash-completion/completions/bobbin
%{_datadir}/zsh/site-functions/_bobbin
%doc %{_datadir}/doc/bobbin
%{_mandir}/man?/*

%if %{with checkpoints}
%preun checkpoints
[ "$1" != 0 ] || %{programs}/retire-module images

%files checkpoints
%{programs}/bobbin-connections
%{programs}/bobbin-hook
%{programs}/bobbin-module-checkpoint
%endif

%if %{with docker}
%preun docker
[ "$1" != 0 ] || %{programs}/retire-module docker

%files docker
%{programs}/bobbin-module-docker
%endif

%if %{with mpi}
%files mpi
%{programs}/bobbin-service
%endif

%if %{with selinux}
# rpm may install this package before the one that has the script.
%posttrans selinux
%{programs}/activate selinux || :

%files selinux
%dir %{_datadir}/bobbin
%{_datadir}/bobbin/selinux
%endif

%if %{with yarn}
%files yarn
%dir %{_datadir}/bobbin
%{_datadir}/bobbin/bobbin-yarn.jar
%endif

%changelog
* Thu Dec 31 2026 Bobbin project <bobbin@bobbin.example> - 0.2.0-1
- CHANGELOG.md says what is new, and gives the upgrade steps.
