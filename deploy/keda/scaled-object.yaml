# Lets KEDA apply a capacity, so that Trimtab needs no right to scale. The target must have no `kubernetes` key.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker-email
spec:
  scaleTargetRef: {name: worker-email}
  minReplicaCount: 0
  maxReplicaCount: 50
  pollingInterval: 15
  # Trimtab has already waited out its cooldowns, so neither KEDA nor the HPA waits again.
  cooldownPeriod: 0
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown: {stabilizationWindowSeconds: 0}
        scaleUp:
          policies:
            - {type: Pods, value: 50, periodSeconds: 15}
  triggers:
    - type: prometheus
      metricType: AverageValue
      metadata:
        serverAddress: http://prometheus.monitoring:9090
        query: max(trimtab_target_desired{target="workers",queue="email"} unless on (job, instance) trimtab_leader == 0)
        threshold: "1"
        # No answer is an error, which leaves the workload as it is. By default it would count as 0.
        ignoreNullValues: "false"
