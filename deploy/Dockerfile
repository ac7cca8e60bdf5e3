# The image that the three recipes call JITUNWIND_IMAGE. It holds only the command, which carries the agents and the hook.
# Build it in a directory that has bin/jitunwind: an unpacked release archive for the containers' architecture.
FROM scratch
COPY bin/jitunwind /bin/jitunwind
ENTRYPOINT ["/bin/jitunwind"]
