# `make` builds build/vercd; `make setup` first installs what that needs. README.md lists the rest.
BUILD ?= build
CFLAGS ?= -O2 -g
PYTHON ?= /usr/bin/python3

# Lowest first: each folder includes only those before it.
FOLDERS := base split store cache meta builders fs api cli
LIBRARIES := glib-2.0 jansson libcrypto libxxhash rocksdb libcurl expat libgit2 yaml-0.1 fuse3 \
	libmicrohttpd
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wmissing-prototypes -Wstrict-prototypes -Wvla \
	-Wno-unused-parameter -Wno-missing-field-initializers
# The program has the Python package's version.
VERSION := $(shell sed -n 's/^version = "\(.*\)"$$/\1/p' python/pyproject.toml)
# Kept out of CFLAGS and LDFLAGS, which are the user's to replace. Fortified calls need optimisation,
# and would hide from a sanitizer.
OPTIMISATION = $(lastword -O2 $(filter -O%,$(CFLAGS)))
NO_FORTIFY = $(filter -O0 -fsanitize=%,$(OPTIMISATION) $(CFLAGS))$(findstring _FORTIFY_SOURCE,$(CPPFLAGS) $(CFLAGS))
MACHINE := $(shell uname -m)
HARDENING_x86_64 := -fcf-protection
HARDENING_aarch64 := -mbranch-protection=standard
HARDENING = -O2 -fPIE -fstack-protector-strong -fstack-clash-protection $(HARDENING_$(MACHINE)) \
	$(if $(NO_FORTIFY),,-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3)
# Asked for late and once, so that `make test` can first install pkg-config and the libraries.
INCLUDES = $(eval INCLUDES := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I $(LIBRARIES))))$(INCLUDES)
COMPILE_FLAGS = -std=gnu11 -pthread -I. $(INCLUDES) -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 \
	-DFUSE_USE_VERSION=312 -DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_74 \
	-DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_74 -DVERCD_RELEASE=$(VERSION) $(WARNINGS) $(HARDENING)
LINK_FLAGS = -pthread -pie -Wl,--as-needed,-z,relro,-z,now,-z,noexecstack \
	$(shell pkg-config --libs $(LIBRARIES)) -lm

SOURCES ?= $(wildcard $(FOLDERS:%=%/*.c))
LIBRARY_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(filter-out cli/%,$(SOURCES)))
CLI_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(filter cli/%,$(SOURCES)))

BUILD_PACKAGES := gcc make pkgconf libglib2.0-dev libjansson-dev libssl-dev libxxhash-dev \
	librocksdb-dev libcurl4-openssl-dev libexpat1-dev libgit2-dev libyaml-dev libfuse3-dev \
	libmicrohttpd-dev fuse3 bubblewrap git tzdata ca-certificates
DEMO_PACKAGES := dataset-fashion-mnist python3-numpy python3-yaml
TEST_PACKAGES := python3-pytest python3-pytest-xdist python3-pip python3-venv python3-setuptools \
	python3-wheel git-lfs ripgrep rsync tree procps util-linux util-linux-extra
LINT_PACKAGES := clang-format clang-tidy shellcheck python3-venv python3-pytest
DEMO ?= $(BUILD)/demo
IN_PARALLEL = $(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

.PHONY: all setup demo lint lint-setup format clean bench bench-programs
.SECONDARY:
all: $(BUILD)/vercd

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	@echo "  CC   $<"
	@$(CC) $(COMPILE_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(patsubst %.c,$(BUILD)/%.o,$(shell grep -lw VERCD_VERSION $(SOURCES))): python/pyproject.toml

$(BUILD)/libvercd.a: $(LIBRARY_OBJECTS)
	@rm -f $@
	@$(AR) rcs $@ $^

$(BUILD)/vercd: $(CLI_OBJECTS) $(BUILD)/libvercd.a
	@echo "  LINK $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LINK_FLAGS) -o $@

setup:
	@scripts/install-packages $(BUILD_PACKAGES)
	@+$(IN_PARALLEL) all

demo:
	@scripts/install-packages $(BUILD_PACKAGES) $(DEMO_PACKAGES)
	@+$(IN_PARALLEL) all
	@scripts/demo $(BUILD)/vercd $(DEMO)

# -march=native gives XXH3 its widest vectors, so that checking bytes is little of what is timed.
$(BUILD)/bench-programs/%: bench/%.c
	@mkdir -p $(@D)
	@echo "  CC   $<"
	@$(CC) $(COMPILE_FLAGS) $(CPPFLAGS) $(CFLAGS) -march=native $(LDFLAGS) $< $(LINK_FLAGS) -o $@

bench-programs: all $(patsubst bench/%.c,$(BUILD)/bench-programs/%,$(wildcard bench/*.c))

# For example: make bench CASES="warm_small cold_epoch" BENCH_FLAGS="--no-peers --repeats 1"
bench:
	@scripts/install-packages $(BUILD_PACKAGES) $(DEMO_PACKAGES) util-linux-extra
	@scripts/install-minio
	@PYTHON=$(PYTHON) scripts/install-peers
	@+$(IN_PARALLEL) bench-programs
	@VERCD_BUILD=$(abspath $(BUILD)) $(PYTHON) -m bench $(BENCH_FLAGS) $(CASES)

lint-setup:
	@scripts/install-packages $(BUILD_PACKAGES) $(DEMO_PACKAGES) $(LINT_PACKAGES)

lint: lint-setup
	@+$(IN_PARALLEL) BUILD=$(BUILD)/lint CFLAGS="$(CFLAGS) -Werror" test-programs bench-programs
	@PYTHON=$(PYTHON) FOLDERS="$(FOLDERS)" COMPILE_FLAGS="$(COMPILE_FLAGS)" scripts/lint

format:
	@PYTHON=$(PYTHON) FOLDERS="$(FOLDERS)" scripts/lint --format

# The demo may still be mounted below.
clean:
	@[ ! -x $(BUILD)/vercd ] || VERCD_HOME=$(DEMO)/home $(BUILD)/vercd stop >/dev/null
	rm -rf --one-file-system $(BUILD)

include $(wildcard make/*.mk)
-include $(wildcard $(BUILD)/*/*.d $(BUILD)/tests/*/*.d)
