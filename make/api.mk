# The API's document and the web page are built into the program.

EMBEDDED := api/openapi.yaml $(wildcard api/web/*.*)

# The folder is there for a file that has been removed.
$(BUILD)/embedded-files.o: scripts/embed api/embedded.h $(EMBEDDED) $(wildcard api/web)
	@mkdir -p $(@D)
	@echo "  EMBED api/"
	@scripts/embed $(EMBEDDED) >$(@:.o=.c)
	@$(CC) $(COMPILE_FLAGS) $(CPPFLAGS) $(CFLAGS) -c $(@:.o=.c) -o $@

$(BUILD)/libvercd.a: $(BUILD)/embedded-files.o

# The tests in tests/e2e/api need tools from PyPI, so only this target collects them.

TEST_PACKAGES += openssl
API_TOOLS := build/tools/api
API_TESTS := tests/e2e/api tests/e2e/test_listening.py tests/e2e/test_rest.py

.PHONY: test-api api-setup

$(API_TOOLS)/tools.txt: scripts/api-requirements.txt
	@scripts/install-packages $(TEST_PACKAGES)
	@echo "Installing the API's test tools into $(API_TOOLS)"
	@$(PYTHON) -m venv $(API_TOOLS)
	@$(API_TOOLS)/bin/pip install --quiet --requirement $<
	@cp $< $@

# As a user installs it, but from a copy, since pip builds in the folder that it is given.
$(API_TOOLS)/package.txt: $(API_TOOLS)/tools.txt python/pyproject.toml $(wildcard python/vercd/*.py)
	@rm -rf $(API_TOOLS)/source && cp -r python $(API_TOOLS)/source
	@$(API_TOOLS)/bin/pip install --quiet "./$(API_TOOLS)/source[pandas,fsspec]"
	@touch $@

api-setup: test-setup $(API_TOOLS)/package.txt
	@scripts/install-packages chromium

test-api: private PYTHON = $(API_TOOLS)/bin/python
test-api: api-setup
	VERCD_API_TOOLS=1 $(PYTEST) -p no:schemathesis -p no:hypothesispytest -m "not slow" $(API_TESTS)

test-all: test-api
