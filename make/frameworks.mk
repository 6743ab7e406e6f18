# examples/frameworks with the real frameworks. The tests run with a network of just loopback, since
# some of these listen on every address that they find. That needs root.

.PHONY: test-frameworks frameworks-setup

frameworks-setup: test-setup
	@scripts/install-packages iproute2
	@scripts/install-hadoop
	@scripts/install-frameworks

# These tests compute rather than wait.
test-frameworks: private WORKERS = $(shell nproc)
test-frameworks: frameworks-setup
	tests/e2e/clusters/isolate --keep-cgroup env $(PYTEST) tests/e2e/frameworks/with_*.py
