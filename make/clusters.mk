# Builds on real clusters, each of which its tests start in namespaces of their own. They need root.

CLUSTER_PYTEST = tests/e2e/clusters/isolate env VERCD_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest \
	$(PYTEST_FLAGS)

.PHONY: test-slurm test-k8s cluster-setup

cluster-setup:
	@scripts/install-slurm
	@scripts/install-minio
	@scripts/install-kubernetes

test-slurm: test-setup
	@scripts/install-slurm
	$(CLUSTER_PYTEST) tests/e2e/clusters/on_slurm.py

test-k8s: test-setup
	@scripts/install-minio
	@scripts/install-kubernetes
	$(CLUSTER_PYTEST) tests/e2e/clusters/on_kubernetes.py
