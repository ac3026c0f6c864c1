# SPDX-License-Identifier: GPL-2.0
# ./build-rpms fills in the version. The contents are those of the Debian packages.
# DKMS builds in posttrans, since an upgrade runs the old package's preun after the new one's
# post, and that would remove a module of the same version again.
%global debug_package %{nil}
%global _build_id_links none
%global about %{expand:rdsib gives AF_RDS sockets reliable, ordered datagrams over InfiniBand,
RoCE and iWARP. Programs written for Linux's own RDS run on it unchanged.}

Name:		rdsib
Version:	@VERSION@
Release:	1%{?dist}
Summary:	Reliable datagram sockets over RDMA
License:	GPL-2.0-only AND GPL-2.0-only WITH Linux-syscall-note
Source:		rdsib-%{version}.tar.gz
BuildRequires:	gcc make pkgconfig(json-c) pkgconfig(libibumad) pkgconfig(libibverbs)
BuildRequires:	pkgconfig(libmnl) pkgconfig(smartcols)

%description
%{about}

%package dkms
Summary:	Reliable datagram sockets over RDMA - kernel module (DKMS)
BuildArch:	noarch
Requires:	dkms
Requires(preun): dkms
Requires(posttrans): dkms
Recommends:	rdsib-tools

%description dkms
%{about}

This package holds the module's source, which DKMS builds for each kernel
whose headers are installed.

%package tools
Summary:	Reliable datagram sockets over RDMA - tools and manual
Recommends:	rdsib-dkms

%description tools
%{about}

This package holds rdsctl, which shows sessions, sockets and counters and finds
out why a peer is down, with the headers, the manual and examples.

%prep
%setup -q

%build
%set_build_flags
%make_build rdsctl

%install
DESTDIR=%{buildroot} PREFIX=%{_prefix} DOCDIR=%{_datadir}/doc/rdsib-tools \
	tools/packaging/install tools dkms

%preun dkms
dkms remove -m rdsib -v %{version} --all || :

%posttrans dkms
dkms add -m rdsib -v %{version}
for headers in /lib/modules/*/build; do
	[ -d "$headers" ] || continue
	dkms install -m rdsib -v %{version} -k "$(basename "${headers%/build}")" || :
done

%files dkms
%license COPYING
%{_usrsrc}/rdsib-%{version}

%files tools
%license COPYING
%{_bindir}/rdsctl
%{_includedir}/linux/*.h
%{_mandir}/man[78]/*
%{_datadir}/bash-completion/completions/rdsctl
%{_datadir}/rdsib
%doc %{_datadir}/doc/rdsib-tools
