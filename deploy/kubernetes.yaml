# Profiles an unchanged application image. Replace the words in capitals: JITUNWIND_IMAGE, APP_IMAGE and PYROSCOPE_URL.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
spec:
  replicas: 2
  selector:
    matchLabels: {app: app}
  template:
    metadata:
      labels: {app: app}
    spec:
      securityContext:
        runAsNonRoot: true
        runAsUser: 1654
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: jitunwind, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
      initContainers:
        - name: install-profiler
          image: JITUNWIND_IMAGE
          args: [install, /jitunwind]
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: jitunwind, mountPath: /jitunwind}
      containers:
        - name: app
          image: APP_IMAGE
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: jitunwind, mountPath: /jitunwind, readOnly: true}
            - {name: tmp, mountPath: /tmp}
          env:
            - {name: CORECLR_ENABLE_PROFILING, value: "1"}
            - {name: CORECLR_PROFILER, value: "{606450BE-00B2-4AF0-82F2-96F3876D3445}"}
            - {name: CORECLR_PROFILER_PATH, value: /jitunwind/libjitunwind-agent.so}
            - {name: DOTNET_STARTUP_HOOKS, value: /jitunwind/Jitunwind.dll}
            - {name: JITUNWIND_SERVER, value: PYROSCOPE_URL}
            - {name: JITUNWIND_SERVICE, value: app}
            - {name: JITUNWIND_PROFILES, value: "cpu,alloc"}
            - name: JITUNWIND_TOKEN
              valueFrom:
                secretKeyRef: {name: pyroscope, key: token, optional: true}
