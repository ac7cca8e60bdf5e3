# The code that the agent and the command share: base/ and profile/.
BASE_OBJECTS := $(call objects,$(wildcard base/*.c))
PROFILE_OBJECTS := $(call objects,$(wildcard profile/*/*.c))
