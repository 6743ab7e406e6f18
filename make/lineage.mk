# Graphviz reads back what `vercd graph --dot` prints.
TEST_PACKAGES += graphviz
LINK_FLAGS += -Wl,-u,VERCD_LINEAGE_ROUTES
