# Graphviz reads back what `vercd graph --dot` prints.
TEST_PACKAGES += graphviz

.PHONY: lint-web format-web
lint: lint-web
format: format-web

lint-web:
	@scripts/lint-web

format-web:
	@scripts/lint-web --format
