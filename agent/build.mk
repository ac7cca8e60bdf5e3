AGENT_OBJECTS := $(call objects,$(wildcard agent/*/*.c agent/*/*/*.c)) $(BASE_OBJECTS) $(PROFILE_OBJECTS)
AGENT_INCLUDES := $(PUBLIC_INCLUDES) -I. $(addprefix -isystem ,$(GENERATED) $(addprefix $(SRC)/,protobuf-c \
    zlib libiberty/include elfutils/libelf cjson curl/include mbedtls/include))
AGENT_HEADERS := $(patsubst %,$(GENERATED)/%.pb-c.c,pprof push) \
    $(patsubst %,$(SRC)/%/.ready,protobuf-c zlib libiberty elfutils cjson curl mbedtls)
AGENT_PARTS := $(AGENT_OBJECTS) $(patsubst %,$(DEPS)/%.pb-c.o,pprof push) $(OBJ)/jitunwind.o \
    $(foreach name,protobuf-c zlib libiberty elfutils cjson curl mbedtls,$($(name)_OBJECTS))

$(AGENT_OBJECTS): INCLUDES := $(AGENT_INCLUDES)
$(AGENT_OBJECTS): | $(AGENT_HEADERS)
# What runs at start-up or once a period is built for size, so that the agent stays under 3 MB.
$(filter $(addprefix $(OBJ)/,$(addprefix agent/,entry/% outputs/% settings/% runtimes/%) \
    profile/formats/% profile/push/%),$(AGENT_OBJECTS)): CFLAGS := $(CFLAGS:-O2=-Os)
$(OBJ)/profile/symbols/system_calls.o: INCLUDES += -isystem $(OBJ)
$(OBJ)/profile/symbols/system_calls.o: $(OBJ)/system_calls.inc
$(OBJ)/profile/formats/html.o: profile/formats/page/markup.html profile/formats/page/flame.js

# The preprocessor lists the names, and then gives their numbers.
$(OBJ)/system_calls.inc: | $(TOOLCHAIN)
	@mkdir -p $(@D)
	$(TARGET_CC) -E -dM -include sys/syscall.h -x c /dev/null | sed -n 's/^#define SYS_\(\w*\) .*/SYS_\1 "\1"/p' | \
	    sort | $(TARGET_CC) -E -P -include sys/syscall.h -x c - | sed -n 's/^\([0-9]*\) "/" \1:/p' >$@

vpath %.proto profile/formats profile/push
$(GENERATED)/%.pb-c.c: %.proto | $(PACKAGES)
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(DEPS)/%.pb-c.o: $(GENERATED)/%.pb-c.c $(SRC)/protobuf-c/.ready | $(TOOLCHAIN)
	@mkdir -p $(@D)
	$(DEPS_CC) -DNDEBUG -I$(SRC)/protobuf-c -c -o $@ $<

# The same agent under pyroscope-dotnet's file names.
STAND_IN := $(OUT)/lib/jitunwind/pyroscope
AGENTS := $(OUT)/lib/libjitunwind-agent.so $(STAND_IN)/Pyroscope.Profiler.Native.so
WRAPPERS := $(patsubst %,$(STAND_IN)/Pyroscope.Linux.ApiWrapper.%.so,x64 $(if $(filter aarch64,$(ARCH)),arm64))

.PHONY: agent
agent: $(AGENTS) $(WRAPPERS) $(STAND_IN)/Datadog.Profiler.Native.so

# Its signal handlers and its threads stay after the runtime lets go of it.
$(AGENTS): $(AGENT_PARTS) agent/agent.map
	@mkdir -p $(@D)
	$(LINK_SHARED) -Wl,-z,nodelete,--version-script,agent/agent.map,-soname,$(@F) -o $@ $(AGENT_PARTS) \
	    -pthread -ldl -lrt

# With no code and no need of a C library, they are harmless in any process of this architecture.
LINK_EMPTY = $(LINK_SHARED) -nostdlib -Wl,-soname,$(@F) -x c /dev/null -x none
$(WRAPPERS): | $(TOOLCHAIN)
	@mkdir -p $(@D)
	$(LINK_EMPTY) -o $@

# It needs itself and the agent; entry/pyroscope.c says why.
$(STAND_IN)/Datadog.Profiler.Native.so: $(STAND_IN)/Pyroscope.Profiler.Native.so
	$(LINK_EMPTY) -o $(OBJ)/$(@F)
	$(LINK_EMPTY) -Wl,--no-as-needed,-rpath,'$$ORIGIN' -o $@ $< $(OBJ)/$(@F)

$(OBJ)/agent-without-libelf.o: $(filter-out $(elfutils_OBJECTS),$(AGENT_PARTS))
	$(CROSS)ld -r -o $@ $^

# The managed library is the same for every target. Only it needs the .NET SDK.
MANAGED := build/managed/Jitunwind.dll
$(MANAGED): $(wildcard agent/managed/*) Directory.Build.props libjitunwind/include/jitunwind.h
	@tools/setup managed
	@rm -rf $(@D) && mkdir -p $(@D)
	DOTNET_CLI_TELEMETRY_OPTOUT=1 dotnet pack agent/managed --output $(@D) --artifacts-path build/obj/dotnet/managed \
	    -p:Version=$(VERSION) --disable-build-servers >$(@D)/log 2>&1 || { cat $(@D)/log; exit 1; }
	cp build/obj/dotnet/managed/bin/Jitunwind/release/$(@F) $@
