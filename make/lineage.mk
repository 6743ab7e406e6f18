# Graphviz reads back what `vercd graph --dot` prints.
TEST_PACKAGES += graphviz

.PHONY: lint-web lint-web-setup format-web
lint-setup: lint-web-setup
lint: lint-web
format: format-web

lint-web-setup:
	@scripts/lint-web --install

lint-web: lint-web-setup
	@scripts/lint-web

format-web:
	@scripts/lint-web --format
