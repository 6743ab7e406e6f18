# `make` builds build/vercd. README.md lists the other targets.
BUILD ?= build
CFLAGS ?= -O2 -g
PYTHON ?= /usr/bin/python3

# Lowest first: each folder includes only those before it.
FOLDERS := base store cache meta builders fs api cli
LIBRARIES := glib-2.0 jansson libcrypto libxxhash rocksdb libcurl expat libgit2 yaml-0.1 fuse3 \
	libmicrohttpd
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wmissing-prototypes -Wstrict-prototypes -Wvla \
	-Wno-unused-parameter -Wno-missing-field-initializers
# Asked for late and once, so that `make test` can first install pkg-config and the libraries.
INCLUDES = $(eval INCLUDES := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I $(LIBRARIES))))$(INCLUDES)
COMPILE_FLAGS = -std=gnu11 -pthread -I. $(INCLUDES) -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 \
	-DFUSE_USE_VERSION=312 -DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_74 \
	-DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_74 $(WARNINGS)
LINK_FLAGS = -pthread -Wl,--as-needed $(shell pkg-config --libs $(LIBRARIES)) -lm

SOURCES ?= $(wildcard $(FOLDERS:%=%/*.c))
LIBRARY_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(filter-out cli/%,$(SOURCES)))
CLI_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(filter cli/%,$(SOURCES)))
UNIT_SOURCES := $(wildcard tests/unit/test_*.c)
UNIT_TESTS := $(UNIT_SOURCES:%.c=$(BUILD)/%)
UNIT_SUPPORT := $(BUILD)/tests/unit/support.o

.PHONY: all clean
.SECONDARY:
all: $(BUILD)/vercd

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	@echo "  CC   $<"
	@$(CC) $(COMPILE_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/libvercd.a: $(LIBRARY_OBJECTS)
	@rm -f $@
	@$(AR) rcs $@ $^

$(BUILD)/vercd: $(CLI_OBJECTS) $(BUILD)/libvercd.a
	@echo "  LINK $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LINK_FLAGS) -o $@

$(BUILD)/tests/unit/test_%: $(BUILD)/tests/unit/test_%.o $(UNIT_SUPPORT) $(BUILD)/libvercd.a
	@echo "  LINK $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LINK_FLAGS) -o $@

$(BUILD)/tests/unit/tool_%: $(BUILD)/tests/unit/tool_%.o $(UNIT_SUPPORT) $(BUILD)/libvercd.a
	@echo "  LINK $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LINK_FLAGS) -o $@

clean:
	rm -rf $(BUILD)

-include $(wildcard $(BUILD)/*/*.d $(BUILD)/tests/unit/*.d)
