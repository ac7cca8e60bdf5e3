# The .NET profiler agent, its copy for users of pyroscope-dotnet, and its managed library.
AGENT_OBJECTS := $(call objects,$(wildcard agent/*/*.c agent/*/*/*.c agent/*/*/*/*.c)) $(BASE_OBJECTS) $(PROFILE_OBJECTS)
AGENT_INCLUDES := $(PUBLIC_INCLUDES) -I. $(addprefix -isystem ,$(GENERATED) $(addprefix $(SRC)/,protobuf-c \
    zlib libiberty/include elfutils/libelf cjson curl/include mbedtls/include))
AGENT_HEADERS := $(patsubst %,$(GENERATED)/%.pb-c.c,pprof push) \
    $(patsubst %,$(SRC)/%/.ready,protobuf-c zlib libiberty elfutils cjson curl mbedtls)
AGENT_PARTS := $(AGENT_OBJECTS) $(patsubst %,$(DEPS)/%.pb-c.o,pprof push) $(OBJ)/jitunwind-native.o \
    $(foreach name,protobuf-c zlib libiberty elfutils cjson curl mbedtls,$($(name)_OBJECTS))

$(AGENT_OBJECTS): INCLUDES := $(AGENT_INCLUDES)
$(AGENT_OBJECTS): | $(AGENT_HEADERS)
# The compiler's lists of dependencies leave out the generated headers, since they count as the system's.
$(filter $(OBJ)/profile/formats/% $(OBJ)/profile/push/%,$(AGENT_OBJECTS)): $(patsubst %,$(GENERATED)/%.pb-c.c,pprof push)
# What runs at start-up, once a period or once for each address is built for size.
$(filter $(addprefix $(OBJ)/,$(addprefix agent/,entry/% outputs/% settings/% runtimes/%) \
    profile/formats/% profile/push/% profile/symbols/%),$(AGENT_OBJECTS)): INCLUDES += $(filter -Os,$(FOR_SIZE))
$(OBJ)/profile/symbols/system_calls.o: INCLUDES += -isystem $(OBJ)
$(OBJ)/profile/symbols/system_calls.o: $(OBJ)/system_calls.inc

# The names of the system calls. The preprocessor runs once to list them, and again to get their numbers.
$(OBJ)/system_calls.inc: | $(TOOLCHAIN)
	$(call step,GENERATE)
	$(TARGET_CC) -E -dM -include sys/syscall.h -x c /dev/null | sed -n 's/^#define SYS_\(\w*\) .*/SYS_\1 "\1"/p' | \
	    sort | $(TARGET_CC) -E -P -include sys/syscall.h -x c - | sed -n 's/^\([0-9]*\) "/" \1:/p' >$@

vpath %.proto profile/formats profile/push
$(GENERATED)/%.pb-c.c: %.proto | $(PACKAGES)
	$(call step,GENERATE)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(DEPS)/%.pb-c.o: $(GENERATED)/%.pb-c.c $(SRC)/protobuf-c/.ready $(FLAGS_FILE)
	$(call step,CC)
	$(DEPS_CC) -DNDEBUG -I$(SRC)/protobuf-c -c -o $@ $<

# The same agent under pyroscope-dotnet's file names.
STAND_IN := $(OUT)/lib/jitunwind/pyroscope
AGENTS := $(OUT)/lib/libjitunwind-agent.so $(STAND_IN)/Pyroscope.Profiler.Native.so
WRAPPERS := $(patsubst %,$(STAND_IN)/Pyroscope.Linux.ApiWrapper.%.so,x64 $(if $(filter aarch64,$(ARCH)),arm64))

.PHONY: agent
agent: $(AGENTS) $(WRAPPERS) $(STAND_IN)/Datadog.Profiler.Native.so

# nodelete keeps the agent's signal handlers and threads valid after the runtime unloads it.
$(AGENTS): $(AGENT_PARTS) agent/agent.map
	$(call step,LINK)
	$(LINK_SHARED) -Wl,-z,nodelete,--version-script,agent/agent.map,-soname,$(@F) -o $@ $(AGENT_PARTS) \
	    -pthread -ldl -lrt

# These have no code and need no C library, so they can be preloaded into any process of this architecture.
LINK_EMPTY = $(LINK_SHARED) $(HARDENING) -nostdlib -Wl,-soname,$(@F) -x c /dev/null
$(WRAPPERS): | $(TOOLCHAIN)
	$(call step,LINK)
	$(LINK_EMPTY) -o $@

# This library lists both itself and the agent as DT_NEEDED. The agent's pyroscope.c says why.
$(STAND_IN)/Datadog.Profiler.Native.so: $(STAND_IN)/Pyroscope.Profiler.Native.so
	$(call step,LINK)
	$(LINK_EMPTY) -o $(OBJ)/$(@F)
	$(LINK_EMPTY) -Wl,--no-as-needed,-rpath,'$$ORIGIN' -o $@ -x none $< $(OBJ)/$(@F)

# An archive holds this object, so that its user can link the agent with another libelf.
$(OBJ)/agent-without-libelf.o: $(filter-out $(elfutils_OBJECTS),$(AGENT_PARTS))
	$(call step,LINK)
	$(CROSS)ld -r -o $@ $^

# The managed library is the same for every target. Only it needs the .NET SDK.
MANAGED := build/managed/Jitunwind.dll
$(MANAGED): $(wildcard agent/managed/*) Directory.Build.props libjitunwind/include/jitunwind.h
	@tools/setup managed
	@rm -rf $(@D)
	$(call step,DOTNET)
	DOTNET_CLI_TELEMETRY_OPTOUT=1 dotnet pack agent/managed --output $(@D) --artifacts-path build/obj/dotnet/managed \
	    -p:Version=$(VERSION) --disable-build-servers >$(@D)/log 2>&1 || { cat $(@D)/log; exit 1; }
	cp build/obj/dotnet/managed/bin/Jitunwind/release/$(@F) $@
