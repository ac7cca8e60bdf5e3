# Profiles an unchanged application image. Replace the words in capitals: JITUNWIND_IMAGE, APP_IMAGE and PYROSCOPE_URL.
services:
  install-profiler:
    image: JITUNWIND_IMAGE
    command: [install, /jitunwind]
    user: "0"  # a new volume belongs to root
    read_only: true
    volumes: ["jitunwind:/jitunwind"]
  app:
    image: APP_IMAGE
    user: "1654"
    read_only: true
    tmpfs: [/tmp]
    depends_on:
      install-profiler: {condition: service_completed_successfully}
    volumes: ["jitunwind:/jitunwind:ro"]
    environment:
      CORECLR_ENABLE_PROFILING: "1"
      CORECLR_PROFILER: "{606450BE-00B2-4AF0-82F2-96F3876D3445}"
      CORECLR_PROFILER_PATH: /jitunwind/libjitunwind-agent.so
      DOTNET_STARTUP_HOOKS: /jitunwind/Jitunwind.dll
      JITUNWIND_SERVER: PYROSCOPE_URL
      JITUNWIND_SERVICE: app
      JITUNWIND_PROFILES: cpu,alloc
volumes:
  jitunwind:
