# Two servers on a PostgreSQL that you run. docs/deploying.md has the Secret that they need.
apiVersion: v1
kind: ConfigMap
metadata:
  name: pushpace
data:
  config.json: |
    { "store": "postgres://pushpace@postgres/pushpace", "quota": 600000 }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pushpace
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: { app: pushpace }
  template:
    metadata:
      labels: { app: pushpace }
    spec:
      # The drain delay, the open requests, and FCM's answers to what is in flight.
      terminationGracePeriodSeconds: 60
      # A Service named pushpace would otherwise set PUSHPACE_ variables.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app: pushpace }
      containers:
        - name: pushpace
          # Built from deploy/Dockerfile, and pushed to your registry.
          image: registry.example/pushpace:0.3.0
          args: [serve, --host, 0.0.0.0, --config, /etc/pushpace/config.json]
          env:
            - { name: PUSHPACE_CREDENTIALS_FILE, value: /run/secrets/pushpace/service-account.json }
            - { name: PUSHPACE_API_KEY_FILE, value: /run/secrets/pushpace/api-key }
            - { name: PGPASSWORD_FILE, value: /run/secrets/pushpace/postgres-password }
          ports:
            - { name: http, containerPort: 8080 }
          # The port opens once the store is up to date, which can take minutes after an upgrade.
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 900
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: "1", memory: 1Gi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          # With no subPath, so that a changed Secret reaches the running pod.
          volumeMounts:
            - { name: config, mountPath: /etc/pushpace, readOnly: true }
            - { name: secrets, mountPath: /run/secrets/pushpace, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: config
          configMap: { name: pushpace }
        - name: secrets
          secret: { secretName: pushpace, defaultMode: 288 } # 0440
        # An upload is copied here while it is read.
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: pushpace
spec:
  selector: { app: pushpace }
  ports:
    - { name: http, port: 8080, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: pushpace
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: pushpace }
