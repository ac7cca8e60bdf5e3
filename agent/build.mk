AGENT_SOURCES := $(wildcard agent/*.c agent/*/*.c)
AGENT_OBJECTS := $(call objects,$(AGENT_SOURCES))
AGENT_INCLUDES := $(PUBLIC_INCLUDES) -Iagent $(addprefix -isystem ,$(GENERATED) $(SRC)/protobuf-c \
    $(SRC)/zlib $(SRC)/libiberty/include $(SRC)/elfutils/libelf)
AGENT_HEADERS := $(GENERATED)/pprof.pb-c.c $(patsubst %,$(SRC)/%/.ready,protobuf-c zlib libiberty elfutils)
AGENT_PARTS := $(AGENT_OBJECTS) $(DEPS)/pprof.pb-c.o $(protobuf-c_OBJECTS) $(zlib_OBJECTS) \
    $(libiberty_OBJECTS) $(elfutils_OBJECTS) $(OBJ)/jitunwind.o

$(AGENT_OBJECTS): INCLUDES := $(AGENT_INCLUDES)
$(AGENT_OBJECTS): | $(AGENT_HEADERS)

$(GENERATED)/pprof.pb-c.c: agent/export/pprof.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(DEPS)/pprof.pb-c.o: $(GENERATED)/pprof.pb-c.c $(SRC)/protobuf-c/.ready | $(TOOLCHAIN)
	@mkdir -p $(@D)
	$(DEPS_CC) -DNDEBUG -I$(SRC)/protobuf-c -c -o $@ $<

.PHONY: agent
agent: $(OUT)/lib/libjitunwind-agent.so

# Its signal handlers and its thread stay after the runtime lets go of it.
$(OUT)/lib/libjitunwind-agent.so: $(AGENT_PARTS) agent/agent.map
	@mkdir -p $(@D)
	$(LINK_SHARED) -Wl,-z,nodelete,--version-script,agent/agent.map -o $@ $(AGENT_PARTS) \
	    -pthread -ldl -lrt

$(OBJ)/agent-without-libelf.o: $(filter-out $(elfutils_OBJECTS),$(AGENT_PARTS))
	$(CROSS)ld -r -o $@ $^
