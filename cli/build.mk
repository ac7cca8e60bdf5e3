COMMAND_OBJECTS := $(call objects,$(wildcard cli/*.c cli/*/*.c))
$(COMMAND_OBJECTS): INCLUDES := $(AGENT_INCLUDES) -isystem $(SRC)/capstone/include
$(COMMAND_OBJECTS): | $(AGENT_HEADERS) $(SRC)/capstone/.ready

# Where both C libraries can be built for, the command carries both agents. It is then linked with
# musl for every target, since a static glibc looks up host names through shared libraries.
# BOTH_LIBCS= turns this off.
BOTH_LIBCS ?= $(if $(filter gnu,$(HOST_LIBC)),$(shell command -v musl-gcc))
COMMAND := $(OUT)/bin/jitunwind
PACKED_COMMAND := $(COMMAND)
COMMAND_OBJECT := $(OBJ)/command-without-libelf.o
MANUAL_PAGE := $(OUT)/share/man/man1/jitunwind.1

.PHONY: command always
command: $(COMMAND) $(MANUAL_PAGE)

$(MANUAL_PAGE): docs/jitunwind.1
	install -D -m 644 $< $@

# One path has to serve every process under `record`, whichever C library it has. So that is the path
# of an empty library which needs the agent, and dlsym finds the agent's entry through it. Both loaders
# split its search path at the colon, but only musl's splits at the newline too. So musl's looks in
# musl/ first, and glibc's passes over a folder that does not exist and looks in gnu/.
$(OBJ)/chooser.so: | $(TOOLCHAIN)
	@mkdir -p $(@D)
	$(LINK_SHARED) -nostdlib -Wl,-soname,libjitunwind-agent-chosen.so -x c /dev/null -o $@.needed
	$(LINK_EMPTY) -Wl,-s,-z,noseparate-code,--no-as-needed,-rpath,"$$(printf '$$ORIGIN/musl\n/dev/null:$$ORIGIN/gnu')" \
	    -o $@ $@.needed
$(OBJ)/cli/dotnet/agents.o: INCLUDES += -Wa,-I$(OBJ)
$(OBJ)/cli/dotnet/agents.o: $(OBJ)/chooser.so

$(OBJ)/stripped-agent.so: $(OUT)/lib/libjitunwind-agent.so
	$(CROSS)strip --strip-unneeded -o $@ $<

# The archive gives only the parts of the agent that the command calls. Its capstone is not the
# library's, which formats no text. The library's constructor is taken out, since it makes a system
# call that doctor must be able to survive; explain starts the library instead.
$(OBJ)/command-without-libelf.o: $(COMMAND_OBJECTS) $(filter-out $(elfutils_OBJECTS),$(AGENT_PARTS)) \
    $(capstone_OBJECTS)
	rm -f $@.a && $(CROSS)ar qcsD $@.a $(filter-out $(COMMAND_OBJECTS),$^)
	$(CROSS)ld -r -u inflate -o $@ $(COMMAND_OBJECTS) $@.a
	$(CROSS)objcopy --remove-section=.init_array.00101 $@
	rm $@.a

# $(call link_command,GNU_AGENT,MUSL_AGENT)
COMMAND_PARTS := cli/dotnet/embedded.S $(OBJ)/command-without-libelf.o $(elfutils_OBJECTS)
link_command = mkdir -p $(@D) && $(LINK) -static -Wl,--eh-frame-hdr -o $@ $(1:%=-DGNU_AGENT='"%"') \
    $(2:%=-DMUSL_AGENT='"%"') $(COMMAND_PARTS) -pthread -ldl -lrt

ifeq ($(BOTH_LIBCS),)
$(COMMAND): $(COMMAND_PARTS) $(OBJ)/stripped-agent.so
	$(call link_command,$(if $(filter gnu,$(LIBC)),$(lastword $^)),$(if $(filter musl,$(LIBC)),$(lastword $^)))
else ifeq ($(LIBC),gnu)
COMMAND_OBJECT := build/obj/$(ARCH)-musl/command-without-libelf.o
# The prerequisites also keep two runs of make from fetching the same thing at once.
$(COMMAND): $(OBJ)/stripped-agent.so always | $(if $(CROSS),$(ARM64_ROOT)/.ready)
	@$(MAKE) -s TARGET=$(ARCH)-musl VARIANT= $@
else
build/%/bin/jitunwind: build/obj/%/stripped-agent.so $(OBJ)/stripped-agent.so $(COMMAND_PARTS)
	$(call link_command,$<,$(word 2,$^))

$(COMMAND): build/obj/$(ARCH)-gnu/stripped-agent.so $(OBJ)/stripped-agent.so $(COMMAND_PARTS)
	$(call link_command,$<,$(word 2,$^))

ifeq ($(filter build/$(ARCH)-gnu%,$(MAKECMDGOALS)),)
build/obj/$(ARCH)-gnu/stripped-agent.so: always | $(OBJ)/stripped-agent.so
	@$(MAKE) -s TARGET=$(ARCH)-gnu $@

# An archive's command should have the agent that loads on an old glibc.
ifneq ($(shell command -v micromamba),)
PACKED_COMMAND := build/$(ARCH)-gnu-portable/bin/jitunwind
$(PACKED_COMMAND): always | $(OBJ)/stripped-agent.so $(COMMAND_PARTS)
	@$(MAKE) -s TARGET=$(ARCH)-gnu VARIANT=portable $@
endif
endif
endif
