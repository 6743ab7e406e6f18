# Installing and packaging. docs/install.md is the manual.

PREFIX ?= /usr/local
BINDIR = $(PREFIX)/bin
SHAREDIR = $(PREFIX)/share
DOCDIR = $(SHAREDIR)/doc/vercd
UNITDIR = $(PREFIX)/lib/systemd
# mount(8) looks for its helpers in no other place than /sbin.
HELPERDIR = $(if $(filter /usr/local,$(PREFIX)),/sbin,$(PREFIX)/sbin)
MAINTAINER ?= The vercd maintainers <root@localhost>
DEB_ROOT = $(BUILD)/deb/debian/vercd
PACKAGE_PACKAGES := dpkg-dev
WHEEL_PACKAGES := python3-pip python3-setuptools python3-wheel
TEST_PACKAGES += $(PACKAGE_PACKAGES) groff-base

# Calls $(1) with the mode, the source and the place of each file. Text has its @NAMES@ filled in.
define EACH_FILE
$(call $(1),755,$(BUILD)/vercd,$(BINDIR)/vercd)
$(call $(2),755,mount-scripts/vercd-setup,$(PREFIX)/sbin/vercd-setup)
$(call $(2),755,mount-scripts/mount.fuse.vercd,$(HELPERDIR)/mount.fuse.vercd)
$(call $(2),644,mount-scripts/vercd.service,$(UNITDIR)/system/vercd.service)
$(call $(2),644,mount-scripts/vercd-user.service,$(UNITDIR)/user/vercd.service)
$(call $(2),644,$(BUILD)/vercd.1,$(SHAREDIR)/man/man1/vercd.1)
$(call $(1),644,packaging/completion.bash,$(SHAREDIR)/bash-completion/completions/vercd)
$(call $(1),644,packaging/completion.zsh,$(SHAREDIR)/zsh/$(if $(filter /usr,$(PREFIX)),vendor-completions,site-functions)/_vercd)
endef
COPY = install -D -m $(1) $(2) "$(DESTDIR)$(3)"
FILL = @sed 's|@BINDIR@|$(BINDIR)|g; s|@DOCDIR@|$(DOCDIR)|g' $(2) | $(call COPY,$(1),/dev/stdin,$(3))
REMOVE = rm -f "$(DESTDIR)$(3)"

.PHONY: install uninstall deb wheel test-package test-debian13
.DELETE_ON_ERROR:

all: $(BUILD)/vercd.1

$(BUILD)/vercd.1: packaging/vercd.1.in $(BUILD)/vercd
	@$(BUILD)/vercd --manual <$< >$@

install: all
	$(if $(filter-out /%,$(PREFIX)),$(error PREFIX must be an absolute path without spaces, not '$(PREFIX)'))
	$(call EACH_FILE,COPY,FILL)
	@install -D -m 644 -t "$(DESTDIR)$(DOCDIR)" README.md CHANGELOG.md LICENSE NOTICE
	@install -D -m 644 -t "$(DESTDIR)$(DOCDIR)/docs" $(wildcard docs/*.*)

uninstall:
	$(call EACH_FILE,REMOVE,REMOVE)
	rm -rf "$(DESTDIR)$(DOCDIR)"

# For the Debian release that it is built on. dpkg-shlibdeps wants a source package around it.
deb:
	@scripts/install-packages $(BUILD_PACKAGES) $(PACKAGE_PACKAGES)
	@+$(IN_PARALLEL) all
	@rm -rf $(BUILD)/deb $(BUILD)/vercd_*.deb
	@+$(MAKE) --silent install PREFIX=/usr DESTDIR=$(DEB_ROOT)
	@strip $(DEB_ROOT)/usr/bin/vercd
	@gzip -9n $(DEB_ROOT)/usr/share/man/man1/vercd.1
	@install -m 644 NOTICE $(DEB_ROOT)/usr/share/doc/vercd/copyright
	@install -D -t $(DEB_ROOT)/DEBIAN packaging/postinst packaging/prerm
	@printf 'Source: vercd\n\nPackage: vercd\nArchitecture: any\n' >$(BUILD)/deb/debian/control
	@libraries=$$(cd $(BUILD)/deb && dpkg-shlibdeps -O debian/vercd/usr/bin/vercd) && sed \
		-e "s/@LIBRARIES@/$${libraries#*=}/; s/@ARCHITECTURE@/$$(dpkg --print-architecture)/" \
		-e "s/@SIZE@/$$(du -sk $(DEB_ROOT) | cut -f1)/" \
		-e 's/@VERSION@/$(VERSION)/; s/@MAINTAINER@/$(MAINTAINER)/' \
		packaging/control.in >$(DEB_ROOT)/DEBIAN/control
	@dpkg-deb --root-owner-group --build $(DEB_ROOT) $(BUILD)

# From a copy, since pip builds in the folder that it is given.
wheel:
	@scripts/install-packages $(WHEEL_PACKAGES)
	@rm -rf $(BUILD)/wheel $(BUILD)/vercd-*.whl && mkdir -p $(BUILD)/wheel
	@cp -r python/pyproject.toml python/vercd LICENSE $(BUILD)/wheel
	@$(PYTHON) -m pip wheel --quiet --no-index --no-deps --no-build-isolation \
		--wheel-dir $(BUILD) $(abspath $(BUILD))/wheel
	@ls $(BUILD)/vercd-*.whl

# These two need root. For example: make test-package PARTS=deb
PARTS ?= deb source
test-package: deb
	@scripts/install-packages debootstrap debian-archive-keyring
	tests/package/run $(BUILD) bookworm $(PARTS)

test-debian13:
	@scripts/install-packages debootstrap debian-archive-keyring git
	PYTEST_FLAGS="$${PYTEST_FLAGS-}" tests/package/run $(BUILD) trixie source deb
