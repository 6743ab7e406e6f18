# The test suites. For example: make test PYTEST_FLAGS="-k waiting" WORKERS=0

# Most tests wait rather than compute.
WORKERS ?= $(shell echo $$((2 * $$(nproc))))
PYTEST = VERCD_BUILD=$(abspath $(BUILD)) VERCD_SANITIZER=$(SANITIZER) $(PYTHON) -m pytest \
	--numprocesses $(WORKERS) --dist loadgroup $(PYTEST_FLAGS)

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
TEST_TOOLS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/tool_*.c))
UNIT_SUPPORT := $(BUILD)/tests/unit/support.o

.PHONY: test test-s3 test-hdfs test-slow test-all test-setup test-programs test-servers

$(UNIT_TESTS) $(TEST_TOOLS): %: %.o $(UNIT_SUPPORT) $(BUILD)/libvercd.a
	@echo "  LINK $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LINK_FLAGS) -o $@

test-programs: all $(UNIT_TESTS) $(TEST_TOOLS)

test-setup:
	@scripts/install-packages $(BUILD_PACKAGES) $(DEMO_PACKAGES) $(TEST_PACKAGES)
	@+$(IN_PARALLEL) test-programs

test-servers:
	@scripts/install-minio
	@scripts/install-hadoop

test: test-setup
	$(PYTEST) -m "not (s3 or hdfs or slow)"

test-s3: test-setup
	@scripts/install-minio
	$(PYTEST) -m "s3 and not (hdfs or slow)"

test-hdfs: test-setup test-servers
	$(PYTEST) -m "hdfs and not slow"

test-slow: test-setup
	@scripts/install-minio
	$(PYTEST) -m slow

test-all: test-setup test-servers
	$(PYTEST)

# The same suites under sanitizers, each with a build of its own.

SANITIZER_PACKAGES := clang libclang-rt-dev llvm
# Whatever goes wrong between threads shows in these.
CONCURRENT_TESTS := tests/unit tests/sanitizers $(patsubst %,tests/e2e/test_%.py,cache each faults_reading gc \
	listening reading residence rest scheduling speed team waiting)
WITH_ASAN = BUILD=$(BUILD)/asan SANITIZER=address CC=clang \
	CFLAGS="-O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all"
WITH_TSAN = BUILD=$(BUILD)/tsan SANITIZER=thread CC=clang CFLAGS="-O1 -g -fsanitize=thread"

.PHONY: test-asan test-tsan asan-setup tsan-setup test-sanitized

asan-setup:
	@scripts/install-packages $(BUILD_PACKAGES) $(SANITIZER_PACKAGES)
	@+$(IN_PARALLEL) $(WITH_ASAN) test-programs

tsan-setup:
	@scripts/install-packages $(BUILD_PACKAGES) $(SANITIZER_PACKAGES)
	@+$(IN_PARALLEL) $(WITH_TSAN) test-programs

test-asan: asan-setup test-servers
	@+$(MAKE) --no-print-directory $(WITH_ASAN) test-sanitized SELECTION='-m "not slow"'

test-tsan: tsan-setup
	@scripts/install-minio
	@+$(MAKE) --no-print-directory $(WITH_TSAN) test-sanitized \
		SELECTION='-m "not (hdfs or slow)" $(CONCURRENT_TESTS)'

test-sanitized: test-setup
	$(PYTEST) $(SELECTION)

ifdef SANITIZER
SANITIZER_SETUP := $(BUILD)/tests/sanitizers/$(SANITIZER).o
$(SANITIZER_SETUP): CPPFLAGS += -DREPORT_FOLDER='"$(abspath $(BUILD))/reports"'
$(BUILD)/vercd $(UNIT_TESTS) $(TEST_TOOLS): $(SANITIZER_SETUP) | $(BUILD)/reports
$(BUILD)/reports:
	@mkdir -p -m 777 $@
endif
ifeq ($(SANITIZER),thread)
LINK_FLAGS += $(patsubst %,-Xlinker --wrap=%,g_atomic_rc_box_release_full g_bytes_unref json_delete)
endif

# libFuzzer's targets are part of test-asan. `make fuzz FUZZ_SECONDS=600` gives each that long, with a
# new seed, and keeps what it learns in build/asan/corpus.

FUZZERS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ := $(BUILD)/tests/fuzz

.PHONY: fuzz

fuzz: asan-setup
	@+$(MAKE) --no-print-directory $(WITH_ASAN) test-sanitized SELECTION=tests/fuzz \
		WORKERS=$(shell nproc)

ifeq ($(SANITIZER),address)
test-programs: $(FUZZERS)
endif

$(FUZZERS): %: %.o $(FUZZ)/support.o $(BUILD)/libvercd.a
	@echo "  LINK $@"
	@$(CC) $(CFLAGS) -fsanitize=fuzzer $(LDFLAGS) $(filter %.o,$^) $(filter %.a,$^) $(LINK_FLAGS) \
		$(WRAPPED:%=-Xlinker --wrap=%) -o $@

$(FUZZ)/fuzz_log: $(FUZZ)/memory_db.o
$(FUZZ)/fuzz_manifest: WRAPPED = vercd_blob_read
$(FUZZ)/fuzz_s3 $(FUZZ)/fuzz_webhdfs: $(FUZZ)/replies.o
$(FUZZ)/fuzz_s3 $(FUZZ)/fuzz_webhdfs: WRAPPED = curl_easy_setopt curl_easy_getinfo \
	curl_multi_perform curl_multi_info_read vercd_now vercd_sleep
