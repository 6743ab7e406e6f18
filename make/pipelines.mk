# A weak reference alone takes nothing out of a library.
LINK_FLAGS += -Wl,-u,VERCD_PIPELINE_ROUTES
