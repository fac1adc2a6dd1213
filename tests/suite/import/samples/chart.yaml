---
# Source: media/templates/secret.yaml
apiVersion: v1
kind: Secret
metadata: {name: media}
stringData: {password: hunter2}
---
# Source: media/templates/ingress.yaml
---
# Source: media/templates/service.yaml
apiVersion: v1
kind: Service
metadata: {name: media}
---
# Source: media/templates/encoder.yaml
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: encoder
  annotations:
    autoscaling.keda.sh/paused: "true"
spec:
  scaleTargetRef: {name: encoder}
  pollingInterval: 60
  cooldownPeriod: 600
  idleReplicaCount: 0
  minReplicaCount: 2
  maxReplicaCount: 40
  fallback: {failureThreshold: 4, replicas: 6}
  advanced:
    restoreToOriginalReplicaCount: true
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown: {stabilizationWindowSeconds: 120}
  triggers:
    - type: prometheus
      name: backlog
      metadata:
        serverAddress: https://keda:hunter2@metrics.example.com/prometheus
        customHeaders: X-Scope-OrgID=media,X-Api-Key=hunter2
        query: |
          sum(jobs_waiting{queue="video: 'hd'"})
            + sum(jobs_running)  # they count too
        threshold: "2.5"
        activationThreshold: "10"
    - type: cron
      metadata: {timezone: Europe/Berlin, start: 0 8 * * 1-5, end: 0 18 * * 1-5, desiredReplicas: "8"}
    - type: cpu
      metricType: AverageValue
      metadata: {value: 750m, containerName: ffmpeg}
    - type: kafka
      metadata: {topic: uploads, sasl: hunter2}
---
# Source: media/templates/thumbnails.yaml
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: thumbnails}
spec:
  scaleTargetRef: {name: thumbnails}
  minReplicaCount: 1
  triggers:
    - type: redis-streams
      authenticationRef: {name: redis}
      metadata: {host: redis.media, port: "6380", enableTLS: "true", databaseIndex: "2", stream: images, consumerGroup: small, lagCount: "50"}
    - type: redis-streams
      metricType: Value
      metadata: {addressFromEnv: REDIS, password: hunter2, stream: images, consumerGroup: large}
---
# Source: media/templates/reports.yaml
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: reports
  annotations: {autoscaling.keda.sh/paused-replicas: "1"}
spec:
  scaleTargetRef: {name: 2nd-reports}
  triggers:
    - type: redis
      metadata: {address: "redis://:hunter2@redis.media:6379", listName: reports, listLength: "20"}
