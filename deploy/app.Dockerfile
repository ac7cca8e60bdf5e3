# For building the profiler into an application's image, in place of an init container. The application's image may be
# Debian, Alpine or chiseled. Set JITUNWIND_SERVER when the container runs.
ARG JITUNWIND_IMAGE
ARG APP_IMAGE

FROM $JITUNWIND_IMAGE AS profiler
RUN ["/bin/jitunwind", "install", "/jitunwind"]

FROM $APP_IMAGE
COPY --from=profiler /jitunwind /jitunwind
ENV CORECLR_ENABLE_PROFILING=1
ENV CORECLR_PROFILER={606450BE-00B2-4AF0-82F2-96F3876D3445}
ENV CORECLR_PROFILER_PATH=/jitunwind/libjitunwind-agent.so
ENV DOTNET_STARTUP_HOOKS=/jitunwind/Jitunwind.dll
