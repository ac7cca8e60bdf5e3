# The code that the agent and the command share: base/ and profile/.
BASE_OBJECTS := $(call objects,$(wildcard base/*.c))
PROFILE_OBJECTS := $(call objects,$(wildcard profile/*/*.c))

# The page is embedded in the agent and the command. Its modules are joined into one with sed, so that no build needs
# Node, and tsort puts each after those that it imports.
PAGE := profile/formats/page
SHRINK_PAGE := sed -E -f $(PAGE)/shrink.sed
$(OBJ)/profile/formats/html.o: $(GENERATED)/page/markup.html $(GENERATED)/page/script.js

$(GENERATED)/page/markup.html: $(PAGE)/markup.html $(PAGE)/style.css $(PAGE)/shrink.sed
	$(call step,GENERATE)
	sed '/^<style>$$/r $(PAGE)/style.css' $< | $(SHRINK_PAGE) >$@

$(GENERATED)/page/script.js: $(wildcard $(PAGE)/*.js) $(PAGE)/shrink.sed
	$(call step,GENERATE)
	grep '^import ' $(PAGE)/*.js | sed -E 's|^([^:]*):.*"\./(.*)";|$(PAGE)/\2 \1|' | tsort | xargs $(SHRINK_PAGE) >$@
