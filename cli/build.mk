# The jitunwind command: one static executable, with the agent embedded in it.
#
# By default it is linked with TARGET's C library and holds TARGET's agent. With BOTH_LIBCS=1 it holds
# the agents for both glibc and musl, and is linked with musl, since a static glibc loads shared
# libraries to look up host names. That needs a glibc machine, and is the default for an archive.
BOTH_LIBCS ?= $(if $(filter archive,$(MAKECMDGOALS)),1)

PRELOAD_OBJECTS := $(call objects,$(wildcard cli/preload/*.c))
COMMAND_OBJECTS := $(filter-out $(PRELOAD_OBJECTS),$(call objects,$(wildcard cli/*.c cli/*/*.c))) \
    $(OBJ)/cli/preload/runtimes.o
$(COMMAND_OBJECTS): INCLUDES := $(AGENT_INCLUDES) -isystem $(SRC)/capstone/include
$(COMMAND_OBJECTS): | $(AGENT_HEADERS) $(SRC)/capstone/.ready

# `record` gives every process the same profiler path, whichever C library the process uses. That path
# names an empty library that depends on the agent, and dlsym finds the agent's entry point through it.
# Both loaders split its RPATH at the colon, but only musl's also splits at the newline. So musl's
# looks in musl/ first, while glibc's skips a directory that does not exist and looks in gnu/.
$(OBJ)/chooser.so: $(FLAGS_FILE)
	$(call step,LINK)
	$(LINK_SHARED) -nostdlib -Wl,-soname,libjitunwind-agent-chosen.so -x c /dev/null -o $@.needed
	$(LINK_EMPTY) -Wl,-s,-z,noseparate-code,--no-as-needed,-rpath,"$$(printf '$$ORIGIN/musl\n/dev/null:$$ORIGIN/gnu')" \
	    -o $@ -x none $@.needed
$(OBJ)/cli/dotnet/agents.o: INCLUDES += -Wa,-I$(OBJ)
$(OBJ)/cli/dotnet/agents.o: $(OBJ)/chooser.so

# The library that `record` preloads. It is linked without a C library, so that its imports have no
# versions and either C library can supply them. Before glibc 2.34, some are in the two libraries that
# it names here. musl's loader takes both names to mean itself.
$(PRELOAD_OBJECTS): INCLUDES := -I. -U_FORTIFY_SOURCE -Wp,-U_FORTIFY_SOURCE
$(OBJ)/preload.so: $(PRELOAD_OBJECTS)
	$(call step,LINK)
	for name in libdl.so.2 libpthread.so.0; do \
	    $(LINK_SHARED) -nostdlib -Wl,-soname,$$name -x c /dev/null -o $@.$$name; done
	$(LINK) -shared -nostdlib -Wl,-S,--no-as-needed -o $@ $^ $@.libdl.so.2 $@.libpthread.so.0
$(OBJ)/cli/collect/preloading.o: INCLUDES += -Wa,-I$(OBJ)
$(OBJ)/cli/collect/preloading.o: $(OBJ)/preload.so

$(OBJ)/stripped-agent.so: $(OUT)/lib/libjitunwind-agent.so
	$(call step,STRIP)
	$(CROSS)strip --strip-unneeded -o $@ $<

# The linker takes from this archive only what the command calls. The library comes without its
# constructor, which makes a system call: `doctor` must survive a seccomp filter that forbids it. The
# command has its own copy of capstone, because the library's copy does not format instructions.
$(OBJ)/command-support.a: $(filter-out $(elfutils_OBJECTS) $(OBJ)/jitunwind-native.o,$(AGENT_PARTS)) \
    $(OBJ)/jitunwind-without-constructor.o $(capstone_OBJECTS)
	$(call step,AR)
	rm -f $@ && $(CROSS)ar qcsD $@ $^

# libelf is linked last, so that the user of an archive can replace it. It needs zlib's inflate.
$(OBJ)/command-without-libelf.o: $(COMMAND_OBJECTS) $(OBJ)/command-support.a
	$(call step,LINK)
	$(CROSS)ld -r -u inflate -o $@ $^

# The start-up hook needs the .NET SDK, so the command carries it only once it has been asked for.
HOOK := $(if $(wildcard $(MANAGED))$(filter managed archive,$(MAKECMDGOALS)),$(MANAGED))

COMMAND_PARTS := cli/dotnet/embedded.S $(OBJ)/command-without-libelf.o $(elfutils_OBJECTS)
LINK_COMMAND = $(LINK) $(HARDENING) -static -Wl,--eh-frame-hdr -o $@ $(COMMAND_PARTS) -pthread -ldl -lrt \
    -D$(if $(filter gnu,$(LIBC)),GNU,MUSL)_AGENT='"$(OBJ)/stripped-agent.so"' $(HOOK:%=-DHOOK='"%"')

$(OBJ)/command: $(COMMAND_PARTS) $(OBJ)/stripped-agent.so $(HOOK)
	$(call step,LINK)
	$(LINK_COMMAND) $(HIDE_STATIC_WARNINGS)

# On a musl target, command-with-gnu and command-with-gnu-portable also hold the agent of that build.
$(OBJ)/command-with-%: build/obj/$(ARCH)-%/stripped-agent.so $(COMMAND_PARTS) $(OBJ)/stripped-agent.so $(HOOK)
	$(call step,LINK)
	$(LINK_COMMAND) -DGNU_AGENT='"$<"'

# One run of make builds one target, so a command with both agents takes two more runs. They start only
# after the files that they share with this run are complete, and they do not recurse further.
MUSL_OBJ := build/obj/$(ARCH)-musl
.PHONY: with-gnu with-gnu-portable
with-gnu with-gnu-portable: with-%: | $(OBJ)/stripped-agent.so $(if $(filter musl,$(LIBC)),$(COMMAND_PARTS)) \
    $(HOOK) $(if $(CROSS),$(ARM64_ROOT)/.ready)
	$(MAKE) TARGET=$(ARCH)-gnu VARIANT=$(findstring portable,$*) stripped-agent
	$(MAKE) TARGET=$(ARCH)-musl VARIANT= linked-with-$*

.PHONY: command stripped-agent
stripped-agent: $(OBJ)/stripped-agent.so ; @:
linked-with-%: $(OBJ)/command-with-% ; @:

# The command that is installed, and the one that an archive holds with the object to relink it from.
ifeq ($(BOTH_LIBCS),)
COMMAND := $(OBJ)/command
COMMAND_GOAL := $(COMMAND)
PACKED_COMMAND := $(COMMAND) $(OBJ)/command-without-libelf.o
PACKED_GOAL := $(COMMAND)
else
COMMAND_GOAL := with-gnu$(filter -portable,-$(VARIANT))
COMMAND := $(MUSL_OBJ)/command-$(COMMAND_GOAL)
PACKED_GOAL := with-gnu-portable
PACKED_COMMAND := $(MUSL_OBJ)/command-$(PACKED_GOAL) $(MUSL_OBJ)/command-without-libelf.o
endif

# Timestamps would not show that BOTH_LIBCS has changed, so the contents are compared.
$(OUT)/bin/jitunwind: $(COMMAND_GOAL) FORCE
	cmp -s $(COMMAND) $@ || install -D $(COMMAND) $@

MANUAL_PAGE := $(OUT)/share/man/man1/jitunwind.1
$(MANUAL_PAGE): docs/jitunwind.1
	$(call step,COPY)
	install -m 644 $< $@

command: $(OUT)/bin/jitunwind $(MANUAL_PAGE)
