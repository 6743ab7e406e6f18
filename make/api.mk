# The API's document and the web page are built into the program.

EMBEDDED := api/openapi.yaml $(wildcard api/web/*.*)

# The folder is there for a file that has been removed.
$(BUILD)/embedded-files.o: scripts/embed api/embedded.h $(EMBEDDED) $(wildcard api/web)
	@mkdir -p $(@D)
	@echo "  EMBED api/"
	@scripts/embed $(EMBEDDED) >$(@:.o=.c)
	@$(CC) $(COMPILE_FLAGS) $(CPPFLAGS) $(CFLAGS) -c $(@:.o=.c) -o $@

$(BUILD)/libvercd.a: $(BUILD)/embedded-files.o
